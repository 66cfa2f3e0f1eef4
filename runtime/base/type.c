#include "runtime/base/type.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "runtime/base/numbers.h"
#include "runtime/base/strings.h"

static const struct {
    const char *name;
    size_t size;
    int64_t lowest;
    int64_t highest;
} dtypes[TERN_DTYPE_COUNT] = {
    [TERN_FLOAT32] = {"float32", 4, -1, 0},
    [TERN_FLOAT16] = {"float16", 2, -1, 0},
    [TERN_BFLOAT16] = {"bfloat16", 2, -1, 0},
    [TERN_FLOAT64] = {"float64", 8, -1, 0},
    [TERN_INT8] = {"int8", 1, INT8_MIN, INT8_MAX},
    [TERN_UINT8] = {"uint8", 1, 0, UINT8_MAX},
    [TERN_INT16] = {"int16", 2, INT16_MIN, INT16_MAX},
    [TERN_UINT16] = {"uint16", 2, 0, UINT16_MAX},
    [TERN_INT32] = {"int32", 4, INT32_MIN, INT32_MAX},
    [TERN_UINT32] = {"uint32", 4, 0, UINT32_MAX},
    [TERN_INT64] = {"int64", 8, INT64_MIN, INT64_MAX},
    [TERN_UINT64] = {"uint64", 8, 0, INT64_MAX},
    [TERN_BOOL] = {"bool", 1, 0, 1},
    [TERN_COMPLEX64] = {"complex64", 8, -1, 0},
    [TERN_STRING] = {"string", sizeof(tern_string), -1, 0},
};

static bool is_dtype(tern_dtype dtype)
{
    return (unsigned)dtype < TERN_DTYPE_COUNT;
}

size_t tern_dtype_size(tern_dtype dtype)
{
    return is_dtype(dtype) ? dtypes[dtype].size : 0;
}

const char *tern_dtype_name(tern_dtype dtype)
{
    return is_dtype(dtype) ? dtypes[dtype].name : "unknown";
}

bool tern_dtype_is_float(tern_dtype dtype)
{
    return (unsigned)dtype <= TERN_FLOAT64;
}

bool tern_dtype_is_half(tern_dtype dtype)
{
    return dtype == TERN_FLOAT16 || dtype == TERN_BFLOAT16;
}

bool tern_dtype_is_integer(tern_dtype dtype)
{
    return dtype >= TERN_INT8 && dtype <= TERN_UINT64;
}

bool tern_dtype_is_real(tern_dtype dtype)
{
    return (unsigned)dtype <= TERN_BOOL;
}

bool tern_dtype_is_signed(tern_dtype dtype)
{
    return dtypes[dtype].lowest < 0;
}

int64_t tern_dtype_lowest(tern_dtype dtype)
{
    return dtypes[dtype].lowest;
}

int64_t tern_dtype_highest(tern_dtype dtype)
{
    return dtypes[dtype].highest;
}

tern_type tern_type_make(tern_dtype dtype, int rank, const int64_t *dims)
{
    tern_type type = {.dtype = dtype, .rank = rank};

    for (int i = 0; i < rank; i++)
        type.dims[i] = dims[i];
    return type;
}

bool tern_type_is_static(const tern_type *type)
{
    for (int i = 0; i < type->rank; i++) {
        if (type->dims[i] < 0)
            return false;
    }
    return type->rank >= 0;
}

static tern_status check_quant(const tern_type *type, tern_error *err)
{
    const tern_quant *quant = &type->quant;

    if (quant->scale == 0 && quant->channels == 0)
        return TERN_OK;
    if (!tern_dtype_is_integer(type->dtype))
        return tern_fail(err, TERN_BAD_MODEL, "%s cannot be quantised", dtypes[type->dtype].name);
    if (quant->channels && (quant->axis < 0 || quant->axis >= type->rank ||
                            type->dims[quant->axis] != quant->channels))
        return tern_fail(err, TERN_BAD_MODEL, "%d scales do not fit axis %d of %s", quant->channels,
                         quant->axis, tern_type_format(type).text);

    for (int i = 0; i < tern_max(quant->channels, 1); i++) {
        const float scale = tern_quant_scale(quant, i);
        const int32_t zero_point = tern_quant_zero_point(quant, i);

        if (!isfinite(scale) || scale <= 0)
            return tern_fail(err, TERN_BAD_MODEL, "scale %g is not a positive number", scale);
        if (zero_point < dtypes[type->dtype].lowest || zero_point > dtypes[type->dtype].highest)
            return tern_fail(err, TERN_BAD_MODEL, "zero point %d does not fit %s", zero_point,
                             dtypes[type->dtype].name);
    }
    return TERN_OK;
}

tern_status tern_type_check(const tern_type *type, int64_t max_bytes, tern_error *err)
{
    if (!is_dtype(type->dtype))
        return tern_fail(err, TERN_INVALID, "%d is no element type", (int)type->dtype);
    if (type->rank < 0 || type->rank > TERN_MAX_RANK)
        return tern_fail(err, TERN_UNSUPPORTED, "rank %d is outside 0 to %d", type->rank,
                         TERN_MAX_RANK);
    if (!tern_type_is_static(type))
        return tern_fail(err, TERN_INVALID, "%s has a negative dimension",
                         tern_type_format(type).text);

    /* An empty axis counts as 1, so that loops and strides over the others are bounded too. */
    int64_t bytes = (int64_t)dtypes[type->dtype].size;
    for (int i = 0; i < type->rank; i++) {
        if (!tern_checked_mul(bytes, tern_max(type->dims[i], 1), &bytes) || bytes > max_bytes)
            return tern_fail(err, TERN_LIMIT,
                             "%s is larger than the limit of %" PRId64 " bytes (max-tensor-bytes)",
                             tern_type_format(type).text, max_bytes);
    }
    return check_quant(type, err);
}

int64_t tern_type_span(const tern_type *type, int from, int to)
{
    int64_t product = 1;

    for (int i = from; i < to; i++)
        product *= type->dims[i];
    return product;
}

int64_t tern_type_count(const tern_type *type)
{
    return tern_type_span(type, 0, type->rank);
}

size_t tern_type_bytes(const tern_type *type)
{
    return (size_t)tern_type_count(type) * dtypes[type->dtype].size;
}

void tern_type_strides(const tern_type *type, int64_t strides[TERN_MAX_RANK])
{
    int64_t stride = 1;

    for (int i = type->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= type->dims[i];
    }
}

bool tern_type_same_shape(const tern_type *a, const tern_type *b)
{
    if (a->rank != b->rank)
        return false;
    for (int i = 0; i < a->rank; i++) {
        if (a->dims[i] != b->dims[i])
            return false;
    }
    return true;
}

bool tern_quant_equal(const tern_quant *a, const tern_quant *b)
{
    if (a->scale != b->scale || a->zero_point != b->zero_point || a->channels != b->channels)
        return false;
    for (int i = 0; i < a->channels; i++) {
        if (a->scales[i] != b->scales[i] || a->zero_points[i] != b->zero_points[i])
            return false;
    }
    return a->channels == 0 || a->axis == b->axis;
}

bool tern_type_equal(const tern_type *a, const tern_type *b)
{
    return a->dtype == b->dtype && tern_type_same_shape(a, b) &&
           tern_quant_equal(&a->quant, &b->quant);
}

bool tern_type_allows_shape(const tern_type *declared, const tern_type *actual)
{
    if (declared->rank == TERN_UNKNOWN)
        return true;
    if (declared->rank != actual->rank)
        return false;
    for (int i = 0; i < declared->rank; i++) {
        if (declared->dims[i] >= 0 && declared->dims[i] != actual->dims[i])
            return false;
    }
    return true;
}

tern_type_text tern_type_format(const tern_type *type)
{
    /* Eight dimensions of 20 digits and the longest name fit. */
    tern_type_text out;
    char *end = out.text + sizeof out.text;
    char *next = out.text;

    next += snprintf(next, (size_t)(end - next), "%s[%s", tern_dtype_name(type->dtype),
                     type->rank < 0 ? "..." : "");
    for (int i = 0; i < tern_min(type->rank, TERN_MAX_RANK); i++) {
        const char *comma = i ? "," : "";

        if (type->dims[i] == TERN_UNKNOWN)
            next += snprintf(next, (size_t)(end - next), "%s?", comma);
        else
            next += snprintf(next, (size_t)(end - next), "%s%" PRId64, comma, type->dims[i]);
    }
    snprintf(next, (size_t)(end - next), "]");
    return out;
}
