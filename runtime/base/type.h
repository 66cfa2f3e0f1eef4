/* A tensor's type: element type, shape and quantisation. */
#pragma once

#include "runtime/base/status.h"

#define TERN_DTYPE_COUNT (TERN_STRING + 1)
/* An open dimension or rank. Only types that a model declares have them. */
#define TERN_UNKNOWN (-1)

/* real = scale * (stored - zero_point). Zeroed, it means plain numbers. */
typedef struct {
    float scale; /* Above 0 if quantised. With `channels`, the first channel's. */
    int32_t zero_point;
    /* Constants alone may have a scale and zero point per index of `axis`. The arrays belong to a
     * graph's region. */
    int32_t channels;
    int32_t axis;
    const float *scales;
    const int32_t *zero_points;
} tern_quant;

typedef struct {
    tern_dtype dtype;
    int32_t rank;
    int64_t dims[TERN_MAX_RANK];
    tern_quant quant;
} tern_type;

typedef struct {
    char text[200];
} tern_type_text;

bool tern_dtype_is_float(tern_dtype dtype);   /* The four real floating-point types. */
bool tern_dtype_is_half(tern_dtype dtype);    /* float16 and bfloat16. */
bool tern_dtype_is_integer(tern_dtype dtype); /* Not bool. */
bool tern_dtype_is_real(tern_dtype dtype);    /* Any but complex64 and string. */
bool tern_dtype_is_signed(tern_dtype dtype);
/* The range of an integer type or bool; uint64's is cut at INT64_MAX. */
int64_t tern_dtype_lowest(tern_dtype dtype);
int64_t tern_dtype_highest(tern_dtype dtype);

/* A plain type. `rank` is at most TERN_MAX_RANK. */
tern_type tern_type_make(tern_dtype dtype, int rank, const int64_t *dims);
bool tern_type_is_static(const tern_type *type);
/* Fails unless the shape is static, the quantisation makes sense and the bytes are at most
 * `max_bytes`. The functions below need a type that has passed. */
TERN_MUST_USE tern_status tern_type_check(const tern_type *type, int64_t max_bytes,
                                          tern_error *err);
/* The product of dims[from] to dims[to - 1]. */
int64_t tern_type_span(const tern_type *type, int from, int to);
int64_t tern_type_count(const tern_type *type);
size_t tern_type_bytes(const tern_type *type);
/* Row-major strides, in elements. */
void tern_type_strides(const tern_type *type, int64_t strides[TERN_MAX_RANK]);

bool tern_type_same_shape(const tern_type *a, const tern_type *b);
bool tern_type_equal(const tern_type *a, const tern_type *b);
bool tern_quant_equal(const tern_quant *a, const tern_quant *b);
/* Whether static `actual` has a shape that `declared` allows. */
bool tern_type_allows_shape(const tern_type *declared, const tern_type *actual);
/* Such as "float32[1,?,3]", for messages: tern_type_format(type).text. */
tern_type_text tern_type_format(const tern_type *type);

static inline bool tern_type_is_quantised(const tern_type *type)
{
    return type->quant.scale > 0;
}

static inline float tern_quant_scale(const tern_quant *quant, int64_t channel)
{
    return quant->channels ? quant->scales[channel] : quant->scale;
}

static inline int32_t tern_quant_zero_point(const tern_quant *quant, int64_t channel)
{
    return quant->channels ? quant->zero_points[channel] : quant->zero_point;
}

/* The length of the last axis; 1 for a scalar. */
static inline int64_t tern_type_row_length(const tern_type *type)
{
    return type->rank ? type->dims[type->rank - 1] : 1;
}
