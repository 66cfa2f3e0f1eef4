/* Kernels that take quantised numbers one by one, or average them. */
#pragma once

#include "backends/cpu/quant/kernels.h"
#include "backends/cpu/vector/kernels/map.h"
#include "runtime/ops/coarsen.h"

typedef enum {
    TERN_Q_MAP_RESCALE, /* Of the first input. */
    TERN_Q_MAP_ADD,
    TERN_Q_MAP_MULTIPLY,
    TERN_Q_MAP_LOOK_UP,
} tern_q_map_kind;

/* A function from one or two bytes to a byte. */
typedef struct {
    tern_q_map_kind kind;
    tern_q_affine in[2];
    tern_q_range range;
    const uint8_t *table; /* 256 entries, by unsigned byte. */
} tern_q_map;

/* out = (sum of the flipped bytes - start) * scale, per channel, over a rectangle of pixels. */
typedef struct {
    const uint8_t *in;
    int64_t rows;
    int64_t row_step;
    int64_t columns;
    int64_t column_step;
    int64_t channels;
    uint8_t flip;
    int32_t start;
    float scale;
    uint8_t *out;
} tern_q_average;

/* One output position's two neighbours along an axis. */
typedef struct {
    int64_t before;
    int64_t after;
    float weight; /* Of `after`. */
} tern_q_sample;

/* Floats that blend_columns may read and write past the ends. */
#define TERN_Q_BLEND_SLACK 16

typedef struct {
    const char *level;
    /* The output may be an input. */
    void (*map)(const tern_q_map *map, int64_t rows, int64_t length, const tern_span in[2],
                const tern_span *out);
    /* Ties go to even, and NaN gives the zero point. */
    void (*quantize)(void *out, const float *in, int64_t count, const tern_requant *result);
    void (*dequantize)(float *out, const void *in, int64_t count, const tern_requant *type);
    /* Rounds to a grid, ties away from zero: as floats, or as steps plus the zero point. */
    void (*snap)(float *out, const float *in, int64_t count, const tern_coarsen_grid *grid);
    void (*snap_to_bytes)(uint8_t *out, const float *in, int64_t count,
                          const tern_coarsen_grid *grid, const tern_q_range *range);
    /* Widens range[0] and range[1] to hold every number. */
    void (*find_range)(const float *in, int64_t count, float range[2]);
    void (*average)(const tern_q_average *job, const tern_q_range *range);
    /* Linear interpolation: along a row of pixels, then between two such rows into bytes. */
    void (*blend_columns)(float *out, const float *in, const tern_q_sample *samples, int64_t count,
                          int64_t channels);
    void (*blend_rows)(uint8_t *out, const float *upper, const float *lower, float weight,
                       int64_t count, const tern_q_range *range);
} tern_q_map_kernels;

TERN_SIMD_TABLES(tern_q_map_kernels, tern_q_maps);
