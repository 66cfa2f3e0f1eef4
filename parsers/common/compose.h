/* Shorthand for lowerings, which lets formulas read as formulas. */
#pragma once

#include "runtime/ops/emit/emit.h"

/* The rank and the dimensions, as two arguments: tern_emit_reshape(b, x, DIMS(n, -1)). */
#define DIMS(...) (int)TERN_COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})
#define PERM(...) ((const int32_t[TERN_MAX_RANK]){__VA_ARGS__})

/* A string constant points to its bytes, so they must outlast every plan. */
typedef struct {
    uint32_t bytes;
    char text[20];
} tern_literal;

#define TERN_LITERAL(text)                                                                         \
    {                                                                                              \
        sizeof(text) - 1, text                                                                     \
    }

/* `literal` is static. */
static inline tern_value *string_scalar(tern_builder *b, const tern_literal *literal)
{
    return tern_emit_constant(b, &(tern_type){.dtype = TERN_STRING}, &literal);
}

/* What a lowering returns once the builder has failed. */
static inline tern_value *failed(tern_builder *b)
{
    return tern_emit_scalar(b, TERN_FLOAT32, 0);
}

/* In these three, an absent y leaves x as it is. */
static inline tern_value *add(tern_builder *b, tern_value *x, tern_value *y)
{
    return y ? tern_emit_binary(b, TERN_BINARY_ADD, x, y) : x;
}

static inline tern_value *subtract(tern_builder *b, tern_value *x, tern_value *y)
{
    return y ? tern_emit_binary(b, TERN_BINARY_SUB, x, y) : x;
}

static inline tern_value *multiply(tern_builder *b, tern_value *x, tern_value *y)
{
    return y ? tern_emit_binary(b, TERN_BINARY_MUL, x, y) : x;
}

static inline tern_value *divide(tern_builder *b, tern_value *x, tern_value *y)
{
    return tern_emit_binary(b, TERN_BINARY_DIV, x, y);
}

static inline tern_value *plus(tern_builder *b, tern_value *x, double number)
{
    return number == 0 ? x : tern_emit_binary_scalar(b, TERN_BINARY_ADD, x, number);
}

static inline tern_value *times(tern_builder *b, tern_value *x, double number)
{
    return number == 1 ? x : tern_emit_binary_scalar(b, TERN_BINARY_MUL, x, number);
}

static inline tern_value *scalar_like(tern_builder *b, const tern_value *x, double number)
{
    return tern_emit_scalar(b, x->type.dtype, number);
}

/* An absent x stays absent. */
static inline tern_value *cast_like(tern_builder *b, tern_value *x, const tern_value *model)
{
    return x ? tern_emit_cast(b, x, model->type.dtype) : NULL;
}

static inline tern_value *reshape_like(tern_builder *b, tern_value *x, const tern_value *model)
{
    return tern_emit_reshape(b, x, model->type.rank, model->type.dims);
}

static inline tern_value *flatten(tern_builder *b, tern_value *x)
{
    return tern_emit_reshape(b, x, DIMS(tern_type_count(&x->type)));
}

/* x at one index of `axis`, without that axis. */
static inline tern_value *entry(tern_builder *b, tern_value *x, int axis, int64_t index)
{
    return tern_emit_squeeze(b, tern_emit_narrow(b, x, axis, index, 1), 1u << axis);
}

/* 16-bit floats as float32, so that a formula of several steps rounds only once. */
static inline tern_value *widen(tern_builder *b, tern_value *x)
{
    const bool half = x && tern_dtype_is_half(x->type.dtype);

    if (!half || x->is_constant)
        return half ? tern_emit_cast(b, x, TERN_FLOAT32) : x;
    /* Unlike a cast, an operator keeps the formula in the model's chain of 16-bit ones. */
    x = tern_emit(b, &tern_op_unary, &(tern_unary){.kind = TERN_UNARY_IDENTITY}, 1, &x);
    return x->wide ? x->wide : x;
}

/* The axes from `from` up to, but without, `to`, as a bit set. */
static inline uint32_t axes_between(int from, int to)
{
    return from < to ? (1u << to) - (1u << from) : 0;
}

/* All of x's elements along `axis` of a tensor of `rank`, ready to broadcast. */
static inline tern_value *along_axis(tern_builder *b, tern_value *x, int axis, int rank)
{
    int64_t dims[TERN_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};

    if (!x)
        return NULL;
    dims[0] = tern_type_count(&x->type);
    return tern_emit_reshape(b, x, rank > axis ? rank - axis : 0, dims);
}
