/* Divides the lines along one axis of a tensor among threads. */
#pragma once

#include "backends/cpu/vector/operators.h"
#include "backends/cpu/vector/range.h"

/* Lines down the columns are handed out in bands, so that threads share no cache line. */
#define TERN_LINES_BAND 32

/* Lines that one kernel call can take: rows if `inner` is 1, and otherwise adjacent columns. */
typedef struct {
    int64_t count;
    int64_t first;   /* Among all the lines. */
    int64_t element; /* Where the first starts, if the tensor is dense. */
} tern_lines;

static inline int64_t tern_lines_bands(tern_around shape)
{
    return tern_ceil_div(shape.inner, TERN_LINES_BAND);
}

/* Sets the units and their cost. */
static inline void tern_lines_divide(tern_around shape, int64_t element_cost, tern_range_work *work)
{
    work->units = shape.outer * tern_lines_bands(shape);
    work->unit_cost = shape.length * tern_min(shape.inner, TERN_LINES_BAND) * element_cost;
}

/* Takes the next lines from the front of `left`. Returns false if it is empty. */
static inline bool tern_lines_next(tern_around shape, tern_range *left, tern_lines *lines)
{
    if (left->begin == left->end)
        return false;
    if (shape.inner == 1) {
        *lines = (tern_lines){left->end - left->begin, left->begin, left->begin * shape.length};
        left->begin = left->end;
        return true;
    }

    const int64_t bands = tern_lines_bands(shape);
    const int64_t outer = left->begin / bands;
    const int64_t band = left->begin % bands;
    const int64_t taken = tern_min(bands - band, left->end - left->begin);
    const int64_t column = band * TERN_LINES_BAND;

    *lines =
        (tern_lines){tern_min(taken * TERN_LINES_BAND, shape.inner - column),
                     outer * shape.inner + column, outer * shape.length * shape.inner + column};
    left->begin += taken;
    return true;
}

/* Between the rows of a kernel's input. */
static inline int64_t tern_lines_pitch(tern_around shape)
{
    return shape.inner == 1 ? shape.length : shape.inner;
}
