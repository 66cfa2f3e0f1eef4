/* Element types as the protocols spell them. */
#pragma once

#include "runtime/base/type.h"

typedef struct {
    int tensorflow;  /* tensorflow.DataType */
    int triton;      /* inference.DataType */
    const char *oip; /* The Open Inference Protocol's `datatype`. */
} tern_wire_dtype;

const tern_wire_dtype *tern_wire_dtype_of(tern_dtype dtype);
/* False for a type that Tern lacks. */
bool tern_dtype_from_tensorflow(int number, tern_dtype *out);

/* Stores the low bits of `value` as element `index` of an array of `size`-byte elements. */
static inline void tern_element_store(void *data, size_t size, size_t index, uint64_t value)
{
    if (size == 1)
        ((uint8_t *)data)[index] = (uint8_t)value;
    else if (size == 2)
        ((uint16_t *)data)[index] = (uint16_t)value;
    else if (size == 4)
        ((uint32_t *)data)[index] = (uint32_t)value;
    else
        ((uint64_t *)data)[index] = value;
}

/* Element `index` of an integer or bool array, or the bits of a 16-bit float. A uint64 wraps. */
int64_t tern_element_integer(const void *data, tern_dtype dtype, size_t index);
/* Element `index` of an array of any real type. */
double tern_element_real(const void *data, tern_dtype dtype, size_t index);
