#include "api/json/writer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/core/dtypes.h"
#include "api/core/utf8.h"
#include "api/json/powers.h"
#include "runtime/base/half.h"
#include "runtime/base/numbers.h"
#include "runtime/base/strings.h"

/* For any element and its comma, and the fixed-size copies that overshoot it. */
#define ELEMENT_ROOM 48
#define EIGHT_DIGITS 100000000U

void tern_json_put_text(tern_buffer *out, const char *text, size_t length)
{
    const char *end = text + length;
    const char *plain = text;

    tern_buffer_text(out, "\"");
    while (text < end) {
        const unsigned char c = (unsigned char)*text;
        const size_t bytes = tern_chars_utf8_length((tern_chars){text, (size_t)(end - text)}, 0);

        if (bytes && c >= ' ' && c != '"' && c != '\\') {
            text += bytes;
            continue;
        }
        tern_buffer_append(out, plain, (size_t)(text - plain));
        if (c == '"' || c == '\\')
            tern_buffer_format(out, "\\%c", c);
        else
            tern_buffer_format(out, "\\u%04x", bytes ? c : 0xfffd);
        plain = ++text;
    }
    tern_buffer_append(out, plain, (size_t)(text - plain));
    tern_buffer_text(out, "\"");
}

void tern_json_put_string(tern_buffer *out, const char *text)
{
    tern_json_put_text(out, text, strlen(text));
}

void tern_json_put_base64(tern_buffer *out, const void *data, size_t bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    tern_buffer_text(out, "\"");
    for (size_t at = 0; at < bytes; at += 3) {
        const size_t taken = tern_min((int64_t)(bytes - at), 3);
        uint8_t group[3] = {0};
        char text[4] = {'=', '=', '=', '='};

        memcpy(group, (const char *)data + at, taken);

        const uint32_t bits = (uint32_t)group[0] << 16 | (uint32_t)group[1] << 8 | group[2];
        for (size_t i = 0; i <= taken; i++)
            text[i] = digits[bits >> (18 - 6 * i) & 63];
        tern_buffer_append(out, text, sizeof text);
    }
    tern_buffer_text(out, "\"");
}

void tern_json_put_comma(tern_buffer *out)
{
    if (out->length && out->data[out->length - 1] != '[' && out->data[out->length - 1] != '{')
        tern_buffer_text(out, ",");
}

void tern_json_put_key(tern_buffer *out, const char *key)
{
    tern_json_put_comma(out);
    tern_json_put_string(out, key);
    tern_buffer_text(out, ":");
}

/* The 8 digits of a number below 10^8, one in each byte, the first in the lowest. Each step halves
 * the lanes, and divides by multiplying. */
static uint64_t spread_digits(uint32_t value)
{
    const uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    const uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
    const uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    const uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;

    return tens | (twos - tens * 10) << 8;
}

static void put_digits(char *at, uint64_t digits)
{
    digits |= 0x3030303030303030;
    memcpy(at, &digits, sizeof digits);
}

static char *put_natural(char *at, uint64_t value)
{
    if (value >= EIGHT_DIGITS) {
        at = put_natural(at, value / EIGHT_DIGITS);
        put_digits(at, spread_digits(value % EIGHT_DIGITS));
        return at + 8;
    }

    const uint64_t digits = spread_digits((uint32_t)value);
    const int leading_zeros = __builtin_ctzll(digits | (uint64_t)1 << 56) / 8;
    put_digits(at, digits >> 8 * leading_zeros);
    return at + 8 - leading_zeros;
}

/* The roundest number that identifies a finite float above 0, which is about it * 10^exponent. */
static uint32_t roundest_digits(uint32_t bits, int *exponent)
{
    /* Far more than the error of the doubles below. It also keeps the result off the ends of the
     * interval, so that reading it as a double first gives the same float. */
    const double margin = 1e-5;
    const int biased = (int)(bits >> 23);
    const int step_exponent = (biased ? biased : 1) - 150;
    const uint64_t half_step_bits = (uint64_t)(step_exponent - 1 + 1023) << 52;
    double half_step;

    /* Scaled so that neighbouring floats are 10 to 100 apart. 78913 / 2^18 is log10(2). */
    *exponent = ((step_exponent * 78913) >> 18) - 1;
    memcpy(&half_step, &half_step_bits, sizeof half_step);

    const double scale = tern_power_of_ten(-*exponent);
    const double value = (double)tern_float_from_bits(bits) * scale;
    const double above = half_step * scale;
    const double below = (bits & 0x7fffff) == 0 && biased > 1 ? above / 2 : above;
    const uint32_t too_low = (uint32_t)(value - below + margin);
    const uint32_t highest = (uint32_t)(value + above - margin);
    const uint32_t by_one = (uint32_t)(value + 0.5);
    const uint32_t by_ten = (uint32_t)(value + 5) / 10 * 10;
    const uint32_t by_hundred = highest / 100 * 100;
    const uint32_t near = by_ten > too_low && by_ten <= highest ? by_ten : by_one;

    return near + (by_hundred - near) * (by_hundred > too_low); /* A branch would be a coin toss. */
}

/* first.rest * 10^exponent, of which `count` digits matter. */
typedef struct {
    char first;
    uint64_t rest;
    int count;
    int exponent;
} scientific;

static scientific to_scientific(uint32_t bits)
{
    int exponent;
    uint32_t digits = roundest_digits(bits, &exponent);
    /* So that there are 9 digits. Ten come only with a zero at the end. */
    const int excess = (digits >= 10 * EIGHT_DIGITS) - (digits < EIGHT_DIGITS);

    digits = (uint32_t)((uint64_t)digits * (uint32_t[]){100, 10, 1}[excess + 1] / 10);
    exponent += 8 + excess;
    for (; digits < EIGHT_DIGITS; exponent--)
        digits *= 10;

    const uint64_t rest = spread_digits(digits % EIGHT_DIGITS);
    return (scientific){
        .first = (char)('0' + digits / EIGHT_DIGITS),
        .rest = rest,
        .count = rest ? 9 - __builtin_clzll(rest) / 8 : 1,
        .exponent = exponent,
    };
}

static char *put_with_exponent(char *at, scientific number)
{
    at[0] = number.first;
    at[1] = '.';
    put_digits(at + 2, number.rest);
    at += number.count + (number.count > 1);
    *at++ = 'e';
    *at++ = number.exponent < 0 ? '-' : '+';
    *at++ = (char)('0' + abs(number.exponent) / 10);
    *at++ = (char)('0' + abs(number.exponent) % 10);
    return at;
}

static char *put_with_point(char *at, scientific number)
{
    const int exponent = number.exponent;
    char *first = at + (exponent < 0 ? 1 - exponent : 0);

    put_digits(at, 0);
    *first = number.first;
    put_digits(first + 1, number.rest);
    if (exponent < 0) {
        at[1] = '.';
        return first + number.count;
    }
    at[exponent + 1] = '.';
    put_digits(at + exponent + 2, number.rest >> 4 * exponent >> 4 * exponent);
    return at + 1 + tern_max(number.count, exponent + 2);
}

static char *put_not_finite(char *at, double value)
{
    if (isnan(value))
        return stpcpy(at, "NaN");
    return stpcpy(at, value < 0 ? "-Infinity" : "Infinity");
}

static char *put_float(char *at, float value)
{
    const uint32_t magnitude = tern_float_bits(value) & 0x7fffffff;

    if (!isfinite(value))
        return put_not_finite(at, value);
    *at = '-';
    at += tern_float_bits(value) >> 31;
    if (magnitude == 0)
        return stpcpy(at, "0.0");

    const scientific number = to_scientific(magnitude);
    if (number.exponent < -4 || number.exponent > 8)
        return put_with_exponent(at, number);
    return put_with_point(at, number);
}

static char *put_double(char *at, double value)
{
    if (!isfinite(value))
        return put_not_finite(at, value);

    int length = snprintf(at, ELEMENT_ROOM, "%.15g", value);
    if (strtod(at, NULL) != value)
        length = snprintf(at, ELEMENT_ROOM, "%.17g", value);
    return strpbrk(at, ".e") ? at + length : stpcpy(at + length, ".0");
}

static char *put_element(char *at, tern_dtype dtype, const void *data, size_t index)
{
    if (dtype == TERN_FLOAT32)
        return put_float(at, ((const float *)data)[index]);
    if (dtype == TERN_FLOAT64)
        return put_double(at, ((const double *)data)[index]);
    if (tern_dtype_is_half(dtype))
        return put_float(at, (float)tern_element_real(data, dtype, index));

    const int64_t value = tern_element_integer(data, dtype, index);
    if (dtype == TERN_BOOL)
        return stpcpy(at, value ? "true" : "false");

    const bool negative = value < 0 && dtype != TERN_UINT64;
    *at = '-';
    return put_natural(at + negative, negative ? 0 - (uint64_t)value : (uint64_t)value);
}

static void put_strings(tern_buffer *out, const tern_string *strings, size_t count, bool as_base64)
{
    for (size_t i = 0; i < count && out->status == TERN_OK; i++) {
        const tern_chars chars = tern_string_read(strings[i]);

        tern_buffer_text(out, i ? "," : "");
        if (!as_base64 && tern_chars_are_utf8(chars)) {
            tern_json_put_text(out, chars.data, chars.bytes);
            continue;
        }
        tern_buffer_text(out, "{\"b64\":");
        tern_json_put_base64(out, chars.data, chars.bytes);
        tern_buffer_text(out, "}");
    }
}

void tern_json_put_elements(tern_buffer *out, tern_dtype dtype, const void *data, size_t count)
{
    if (dtype == TERN_STRING) {
        put_strings(out, data, count, false);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        char *at = tern_buffer_reserve(out, ELEMENT_ROOM + 1);

        if (!at)
            return;
        *at = ',';
        out->length = (size_t)(put_element(at + (i > 0), dtype, data, i) - out->data);
    }
}

typedef void (*put_elements_fn)(tern_buffer *out, tern_dtype dtype, const void *data, size_t count);

/* Returns the end of the elements that it wrote. */
static const char *put_lists(tern_buffer *out, put_elements_fn put, tern_dtype dtype, int rank,
                             const int64_t *dims, const char *data)
{
    if (rank == 0) {
        put(out, dtype, data, 1);
        return data + tern_dtype_size(dtype);
    }
    tern_buffer_text(out, "[");
    if (rank == 1) {
        put(out, dtype, data, (size_t)dims[0]);
        data += (size_t)dims[0] * tern_dtype_size(dtype);
    }
    for (int64_t i = 0; rank > 1 && i < dims[0] && out->status == TERN_OK; i++) {
        tern_json_put_comma(out);
        data = put_lists(out, put, dtype, rank - 1, dims + 1, data);
    }
    tern_buffer_text(out, "]");
    return data;
}

void tern_json_put_tensor(tern_buffer *out, tern_dtype dtype, int rank, const int64_t *dims,
                          const void *data)
{
    put_lists(out, tern_json_put_elements, dtype, rank, dims, data);
}

static void put_binary_strings(tern_buffer *out, tern_dtype dtype, const void *data, size_t count)
{
    (void)dtype;
    put_strings(out, data, count, true);
}

void tern_json_put_binary_tensor(tern_buffer *out, int rank, const int64_t *dims, const void *data)
{
    put_lists(out, put_binary_strings, TERN_STRING, rank, dims, data);
}
