/* The quick way to a float32 from a JSON number without an exponent, which is what nearly all the
 * numbers of a tensor are. Up to 16 bytes past the number are read. */
#pragma once

#include "api/json/decimal.h"

/* Eight characters of a fraction. */
typedef struct {
    uint64_t digits; /* One in each byte, and zeros from the first other character on. */
    uint64_t others; /* The top bit of that character's byte; 0 if all eight are digits. */
} tern_fraction_word;

static inline tern_fraction_word tern_fraction_word_at(const char *text)
{
    uint64_t lanes;

    memcpy(&lanes, text, sizeof lanes);
    lanes ^= 0x3030303030303030;

    const uint64_t others = ((lanes + 0x7676767676767676) | lanes) & 0x8080808080808080;
    const uint64_t first = others & -others;
    return (tern_fraction_word){.digits = lanes & ((first >> 7) - 1), .others = first};
}

/* Reads the digits after the point, and returns their end. The value is that of the first 16, and
 * `slack` bounds what the rest add. */
static inline const char *tern_fraction_read(const char *text, double *value, double *slack)
{
    const tern_fraction_word first = tern_fraction_word_at(text);

    *value = (double)(int64_t)tern_decimal_join(first.digits) * 1e-8;
    if (first.others)
        return text + (unsigned)__builtin_ctzll(first.others) / 8;

    const tern_fraction_word second = tern_fraction_word_at(text + 8);
    *value += (double)(int64_t)tern_decimal_join(second.digits) * 1e-16;
    if (second.others)
        return text + 8 + (unsigned)__builtin_ctzll(second.others) / 8;

    *slack = 2e-16;
    for (text += 16;; text += 8) {
        const uint64_t others = tern_fraction_word_at(text).others;

        if (others)
            return text + (unsigned)__builtin_ctzll(others) / 8;
    }
}

/* Returns the end of the number, or NULL to leave it to tern_decimal_float. */
static inline __attribute__((always_inline)) const char *tern_plain_float(const char *text,
                                                                          float *out)
{
    enum {
        MOST_WHOLE_DIGITS = 15
    };
    const uint32_t negative = *text == '-';
    const char *first = text + negative;
    const char *at = first + 1;
    uint64_t whole = (unsigned char)(*first - '0');
    double fraction = 0;
    double slack = 0;

    if (whole > 9)
        return NULL;
    if (tern_is_digit(*at)) {
        while (tern_is_digit(*at))
            whole = whole * 10 + (uint64_t)(*at++ - '0');
        if (*first == '0' || at - first > MOST_WHOLE_DIGITS)
            return NULL;
    }
    if (*at == '.' && tern_is_digit(at[1]))
        at = tern_fraction_read(at + 1, &fraction, &slack);
    else if (*at == '.')
        return NULL;

    /* The number lies between these bounds, so if they round alike, it does too. */
    const double near = (double)(int64_t)whole + fraction;
    const float low = (float)(near * (1 - 0x1p-49));
    const float high = (float)(near * (1 + 0x1p-49) + slack);
    if (low < high || (*at | 0x20) == 'e')
        return NULL;

    /* Signs are as good as random, which a branch would pay for. */
    uint32_t bits;
    memcpy(&bits, &low, sizeof bits);
    bits |= negative << 31;
    memcpy(out, &bits, sizeof bits);
    return at;
}
