/* One level of Strassen's method: seven products of half the size in place of eight. It works on
 * the ordinary packing of B, so it costs no memory for weights.
 *
 * It adds rows to each other, and they may belong to different requests. Unless all are finite and
 * each is about as large as its partner, the ordinary product is used. */
#pragma once

#include "backends/cpu/float/matrix.h"

bool tern_f32_strassen_pays(const tern_f32_matrix *matrix, int64_t rows);
/* The rows are cut at multiples of the tile. */
tern_f32_split tern_f32_strassen_split(const tern_f32_matrix *matrix, int64_t rows,
                                       int64_t threads);
/* In floats, for one part. */
int64_t tern_f32_strassen_scratch(const tern_f32_matrix *matrix, int64_t rows);
/* As tern_f32_matrix_multiply, for one part, whose A has one segment and no table. */
void tern_f32_strassen_multiply(const tern_f32_matrix *matrix, const float *packed,
                                tern_range columns, const tern_f32_product *product,
                                float *scratch);
