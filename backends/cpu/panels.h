/* The layout of weights that are packed for a micro-kernel, whatever their type. */
#pragma once

#include "backends/cpu/gemm.h"
#include "backends/cpu/work.h"

/* Each column is `segments` runs of `run` weights, and each run is padded with zeros to `depth`. */
typedef struct {
    const tern_gemm *gemm;
    int64_t columns;
    int64_t segments;
    int64_t run;
    int64_t depth;
    int64_t vectors;
    int64_t count; /* Of panels. */
} tern_panels;

tern_panels tern_panels_make(const tern_gemm *gemm, int64_t columns, int64_t segments, int64_t run);

/* Where a panel starts. One past the last is allowed, and counts the padding. */
static inline int64_t tern_panels_column(const tern_panels *panels, int64_t panel)
{
    const tern_gemm *gemm = panels->gemm;

    if (panel == panels->count)
        return panels->vectors * gemm->lanes;
    if (gemm->panel_rule == TERN_PANELS_EVEN)
        return panel * panels->vectors / panels->count * gemm->lanes;
    return panel * gemm->panel_vectors * gemm->lanes;
}

/* The most columns that a panel has, by any rule. */
static inline int64_t tern_panels_widest(const tern_panels *panels)
{
    return (panels->gemm->panel_vectors + 1) * (int64_t)panels->gemm->lanes;
}

/* The columns of some panels, without the padding. */
static inline tern_part tern_panels_columns(const tern_panels *panels, tern_part some)
{
    const int64_t first = tern_panels_column(panels, some.first);
    const int64_t end = tern_panels_column(panels, some.first + some.count);

    return (tern_part){first, tern_min(end, panels->columns) - first};
}

/* The packed bytes before the panel that starts at `column`. */
static inline int64_t tern_panels_offset(const tern_panels *panels, int64_t column)
{
    return column * panels->segments * panels->depth * panels->gemm->weight_bits / 8;
}

static inline int64_t tern_panels_bytes(const tern_panels *panels)
{
    return tern_panels_offset(panels, panels->vectors * panels->gemm->lanes);
}

/* `from` has elements of `size` bytes. Its depth and columns are taken from `panels`. */
void tern_panels_pack(const tern_panels *panels, void *to, tern_gemm_weights from, int64_t size);
