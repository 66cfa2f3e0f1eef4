/* Powers of ten, for reading and writing float32. Those from 1 to 1e22 are exact. */
#pragma once

enum {
    TERN_LOWEST_POWER = -64,
    TERN_HIGHEST_POWER = 46,
};

extern const double tern_powers_of_ten[TERN_HIGHEST_POWER - TERN_LOWEST_POWER + 1];

static inline double tern_power_of_ten(int exponent)
{
    return tern_powers_of_ten[exponent - TERN_LOWEST_POWER];
}
