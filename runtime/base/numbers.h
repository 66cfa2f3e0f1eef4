/* Small integer helpers and the clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* Every buffer that the runtime allocates for tensors starts on a cache line. */
#define TERN_ALIGNMENT 64

static inline int64_t tern_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t tern_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t tern_clamp(int64_t x, int64_t low, int64_t high)
{
    return tern_min(tern_max(x, low), high);
}

/* For a >= 0 and b > 0. */
static inline int64_t tern_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline size_t tern_round_up(size_t x, size_t multiple)
{
    return (x + multiple - 1) / multiple * multiple;
}

/* For sizes from outside: both return false on overflow. */
static inline bool tern_checked_mul(int64_t a, int64_t b, int64_t *out)
{
    return !__builtin_mul_overflow(a, b, out);
}

static inline bool tern_checked_add(int64_t a, int64_t b, int64_t *out)
{
    return !__builtin_add_overflow(a, b, out);
}

static inline int64_t tern_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
