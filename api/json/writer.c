#include "api/json/writer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/core/dtypes.h"
#include "api/core/utf8.h"
#include "api/json/powers.h"
#include "runtime/base/half.h"

/* For any element and its comma, and the fixed-size copies that overshoot it. */
#define ELEMENT_ROOM 48

void tern_json_put_string(tern_buffer *out, const char *text)
{
    const char *plain = text;

    tern_buffer_text(out, "\"");
    while (*text) {
        const unsigned char c = (unsigned char)*text;
        const size_t length = c < 0x80 ? 1 : tern_utf8_length(text);

        if (length && c >= ' ' && c != '"' && c != '\\') {
            text += length;
            continue;
        }
        tern_buffer_append(out, plain, (size_t)(text - plain));
        if (c == '"' || c == '\\')
            tern_buffer_format(out, "\\%c", c);
        else
            tern_buffer_format(out, "\\u%04x", length ? c : 0xfffd);
        plain = ++text;
    }
    tern_buffer_append(out, plain, (size_t)(text - plain));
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

/* Writes the digits so that they end at `end`, and returns their start. */
static char *digits_before(char *end, uint64_t value)
{
    while (value >= 100) {
        const unsigned pair = (unsigned)(value % 100);

        value /= 100;
        *--end = (char)('0' + pair % 10);
        *--end = (char)('0' + pair / 10);
    }
    *--end = (char)('0' + value % 10);
    if (value >= 10)
        *--end = (char)('0' + value / 10);
    return end;
}

static char *put_integer(char *at, uint64_t magnitude, bool negative)
{
    char text[40] = "";
    const char *first = digits_before(text + 20, magnitude);

    *at = '-';
    at += negative;
    memcpy(at, first, 20);
    return at + (text + 20 - first);
}

/* The fewest digits that identify a finite float above 0: it is about digits * 10^exponent. */
static uint32_t shortest_digits(uint32_t bits, int *exponent)
{
    /* Far more than the error of the doubles below. It also keeps the result off the ends of the
     * interval, so that reading it as a double first gives the same float. */
    const double margin = 1e-5;
    const int biased = (int)(bits >> 23);
    const int step_exponent = (biased ? biased : 1) - 150;
    const uint32_t steps = (bits & 0x7fffff) | (biased ? 0x800000 : 0);

    /* Scaled so that neighbouring floats are 10 to 100 apart. 78913 / 2^18 is log10(2). */
    const int scale = 1 - ((step_exponent * 78913) >> 18);
    const double value = (double)tern_float_from_bits(bits) * tern_power_of_ten(scale);
    const double above = value / steps / 2;
    const double below = steps == 0x800000 && biased > 1 ? above / 2 : above;
    uint32_t too_low = (uint32_t)(value - below + margin);
    uint32_t highest = (uint32_t)(value + above - margin);
    int dropped = 0;

    while (highest / 10 > too_low / 10) {
        highest /= 10;
        too_low /= 10;
        dropped++;
    }
    *exponent = dropped - scale;

    const uint32_t nearest = (uint32_t)lrint(value * tern_power_of_ten(-dropped));
    if (nearest <= too_low)
        return too_low + 1;
    return nearest > highest ? highest : nearest;
}

static char *put_scientific(char *at, const char *digits, int count, int exponent)
{
    *at++ = digits[0];
    *at = '.';
    memcpy(at + 1, digits + 1, 12);
    at += count > 1 ? count : 0;
    *at++ = 'e';
    *at++ = exponent < 0 ? '-' : '+';
    *at++ = (char)('0' + abs(exponent) / 10);
    *at++ = (char)('0' + abs(exponent) % 10);
    return at;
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
    char text[40];
    int exponent = 0;

    if (!isfinite(value))
        return put_not_finite(at, value);
    *at = '-';
    at += tern_float_bits(value) >> 31;

    /* Zeros lie on both sides of the digits, for numbers such as 0.001 and 1000.0. */
    memset(text, '0', sizeof text);

    char *end = text + 16;
    const char *first = digits_before(end, magnitude ? shortest_digits(magnitude, &exponent) : 0);
    const int count = (int)(end - first);
    const int whole = count + exponent; /* Digits before the point. */
    if (whole < -3 || whole > 9)
        return put_scientific(at, first, count, whole - 1);

    const int before = whole > 0 ? whole : 1;
    memcpy(at, first + whole - before, 12);
    at[before] = '.';
    memcpy(at + before + 1, first + whole, 14);
    return at + before + 1 + (exponent < 0 ? -exponent : 1);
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
    if (dtype == TERN_FLOAT16 || dtype == TERN_BFLOAT16)
        return put_float(at, (float)tern_element_real(data, dtype, index));

    const int64_t value = tern_element_integer(data, dtype, index);
    if (dtype == TERN_BOOL)
        return stpcpy(at, value ? "true" : "false");

    const bool negative = value < 0 && dtype != TERN_UINT64;
    return put_integer(at, negative ? 0 - (uint64_t)value : (uint64_t)value, negative);
}

void tern_json_put_elements(tern_buffer *out, tern_dtype dtype, const void *data, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *at = tern_buffer_reserve(out, ELEMENT_ROOM + 1);

        if (!at)
            return;
        *at = ',';
        out->length = (size_t)(put_element(at + (i > 0), dtype, data, i) - out->data);
    }
}

/* Returns the end of the elements that it wrote. */
static const char *put_lists(tern_buffer *out, tern_dtype dtype, int rank, const int64_t *dims,
                             const char *data)
{
    tern_buffer_text(out, "[");
    if (rank == 1) {
        tern_json_put_elements(out, dtype, data, (size_t)dims[0]);
        data += (size_t)dims[0] * tern_dtype_size(dtype);
    }
    for (int64_t i = 0; rank > 1 && i < dims[0] && out->status == TERN_OK; i++) {
        tern_json_put_comma(out);
        data = put_lists(out, dtype, rank - 1, dims + 1, data);
    }
    tern_buffer_text(out, "]");
    return data;
}

void tern_json_put_tensor(tern_buffer *out, tern_dtype dtype, int rank, const int64_t *dims,
                          const void *data)
{
    if (rank == 0)
        tern_json_put_elements(out, dtype, data, 1);
    else
        put_lists(out, dtype, rank, dims, data);
}
