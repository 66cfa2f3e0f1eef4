#include "api/json/decimal.h"

/* Beyond any length of text, and far from overflow. */
#define LARGEST_EXPONENT ((int64_t)1 << 48)
#define NINETEEN_DIGITS 1000000000000000000U

static const char *scan_digits(const char *at, bool is_fraction, tern_decimal *number)
{
    for (; tern_is_digit(*at); at++) {
        if (number->digits < NINETEEN_DIGITS) {
            number->digits = number->digits * 10 + (uint64_t)(*at - '0');
            number->exponent -= is_fraction;
        } else {
            number->cut |= *at != '0';
            number->exponent += !is_fraction;
        }
    }
    return at;
}

static const char *scan_exponent(const char *at, tern_decimal *number)
{
    const bool negative = *at == '-';
    int64_t exponent = 0;

    at += negative || *at == '+';
    if (!tern_is_digit(*at))
        return NULL;
    for (; tern_is_digit(*at); at++) {
        if (exponent < LARGEST_EXPONENT)
            exponent = exponent * 10 + (*at - '0');
    }
    number->exponent += negative ? -exponent : exponent;
    return at;
}

const char *tern_decimal_scan_any(const char *text, tern_decimal *out)
{
    *out = (tern_decimal){.negative = *text == '-'};

    const char *at = text + out->negative;
    if (!tern_is_digit(at[0]) || (at[0] == '0' && tern_is_digit(at[1])))
        return NULL;
    at = scan_digits(at, false, out);
    if (*at == '.') {
        if (!tern_is_digit(at[1]))
            return NULL;
        at = scan_digits(at + 1, true, out);
    }
    return (*at | 0x20) == 'e' ? scan_exponent(at + 1, out) : at;
}

/* A whole number with cut digits has exactly 20, if it fits at all. Reads them from the text. */
static bool twenty_digits(const char *text, const char *end, uint64_t *out)
{
    int count = 0;

    *out = 0;
    for (const char *at = text; at < end && (*at | 0x20) != 'e'; at++) {
        if (!tern_is_digit(*at) || (*at == '0' && (count == 0 || count == 20)))
            continue;
        if (++count > 20 || __builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, *at - '0', out))
            return false;
    }
    return true;
}

bool tern_decimal_whole(const tern_decimal *number, const char *text, const char *end,
                        uint64_t *out)
{
    if (number->cut)
        return number->exponent == 1 && twenty_digits(text, end, out);
    *out = number->digits;
    for (int64_t i = 0; *out && i < number->exponent; i++) {
        if (__builtin_mul_overflow(*out, 10, out))
            return false;
    }
    for (int64_t i = 0; *out && i > number->exponent; i--) {
        if (*out % 10)
            return false;
        *out /= 10;
    }
    return true;
}

double tern_decimal_double(const tern_decimal *number, const char *text)
{
    enum {
        EXACT_POWER = 22
    };

    if (number->digits >> DBL_MANT_DIG || llabs(number->exponent) > EXACT_POWER)
        return strtod(text, NULL);

    /* Both operands are exact, so there is a single rounding. */
    const double scale = tern_power_of_ten(abs((int)number->exponent));
    const double digits = (double)number->digits;
    const double value = number->exponent < 0 ? digits / scale : digits * scale;
    return number->negative ? -value : value;
}
