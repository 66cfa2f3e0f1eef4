/* The loop nest of an 8-bit product, over each level's micro-kernel. That defines a `tile` of
 * accumulators, tile_rows for a panel's width, and tile_add for one run of each row. */
#include "backends/cpu/quant/bytes.h"

/* Constant wherever a micro-kernel is inlined. */
typedef struct {
    int rows;
    int vectors;
    bool variant; /* What tile_variant said. */
} tile_shape;

/* Where a micro-kernel is in its panel, and in the weights that it fetches ahead. */
typedef struct {
    const uint8_t *panel;
    uintptr_t ahead;
    uintptr_t ahead_step;
} cursor;

/* Once for each TILE_UNROLL of depth, so that requests to memory are spread evenly. */
TERN_INLINE void fetch_ahead(cursor *at)
{
    __builtin_prefetch((const void *)at->ahead, 0, 2);
    at->ahead += at->ahead_step;
}

#if DOT_ROWS == 2
#include "backends/cpu/quant/tile_paired.h"
#elif defined(TERN_LEVEL_I8MM)
#include "backends/cpu/arm/tile_i8mm.h"
#elif defined(TERN_LEVEL_DOTPROD)
#include "backends/cpu/arm/tile_dotprod.h"
#elif defined(TERN_LEVEL_NEON)
#include "backends/cpu/arm/tile_neon.h"
#else
#include "backends/cpu/x86/tile_vnni.h"
#endif

_Static_assert(TILE_VECTORS *VF_LANES <= TERN_Q_MAX_PANEL, "a panel is too wide");

TERN_INLINE vint vi_add(vint a, vint b)
{
    return (vint)((vuint)a + (vuint)b);
}

/* Sets `sums` to the job's constant terms, or adds those to it. */
TERN_INLINE void constant_terms(const tern_q_multiplication *job, int64_t first, tile_shape shape,
                                bool add, vint sums[TILE_MOST_ROWS][TILE_VECTORS])
{
    TERN_UNROLL
    for (int v = 0; v < shape.vectors; v++) {
        const vint start = vi_load(job->start + v * VF_LANES);

        TERN_UNROLL
        for (int r = 0; r < shape.rows; r++)
            sums[r][v] = add ? vi_add(sums[r][v], start) : start;
    }
    if (!TILE_PAIRED && !job->row_terms)
        return;
    TERN_UNROLL
    for (int r = 0; r < shape.rows; r++) {
        TERN_UNROLL
        for (int v = 0; v < shape.vectors; v++)
            sums[r][v] = vi_add(sums[r][v], vi_set(job->row_terms[first + r]));
    }
}

TERN_INLINE void multiply_tile(const tern_q_multiplication *job, int64_t first, cursor *weights,
                               tile_shape shape)
{
    const uint8_t *starts[TILE_MOST_ROWS];
    const int64_t *offset = job->rows.offsets;
    const int64_t *end = offset + job->rows.segments;

    TERN_UNROLL
    for (int r = 0; r < shape.rows; r++)
        starts[r] = job->rows.starts[first + r];
#if defined(TILE_STARTS_AT_ZERO)
    tile t = {0};
    vint sums[TILE_MOST_ROWS][TILE_VECTORS];
#else
    tile t;
    vint(*sums)[TILE_VECTORS] = t.sums;

    constant_terms(job, first, shape, false, sums);
#endif

    weights->panel = job->panel;
    do
        tile_add(&t, starts, *offset, job->rows.depth, weights, shape);
    while (++offset != end);

#if defined(TILE_STARTS_AT_ZERO)
    TERN_UNROLL
    for (int i = 0; i < shape.rows * shape.vectors; i++) {
        const int r = i / shape.vectors;

        sums[r][i % shape.vectors] = tile_sums(&t, r, i % shape.vectors);
    }
    constant_terms(job, first, shape, true, sums);
#endif

    int32_t *out = job->sums + first * shape.vectors * VF_LANES;
    TERN_UNROLL
    for (int i = 0; i < shape.rows * shape.vectors; i++)
        vi_store(out + i * VF_LANES, sums[i / shape.vectors][i % shape.vectors]);
}

TERN_INLINE void multiply_rows(const tern_q_multiplication *job, int vectors, bool variant)
{
    /* Only widened panels are worth a tall tile where registers are few. */
    const bool cramped = TILE_PAIRED && !variant && VF_REGISTERS == 16 && vectors == 3;
    const int rows = cramped ? 2 : tile_rows(vectors);
    const int64_t count = job->rows.count;
    cursor weights = {.ahead = (uintptr_t)job->upcoming};
    int64_t first = 0;

    if (job->upcoming_bytes) {
        const float turns = (float)(count * job->rows.segments * job->rows.depth);

        weights.ahead_step = (uintptr_t)tern_min(
            TERN_ALIGNMENT,
            1 + (int64_t)((float)(job->upcoming_bytes * rows * TILE_UNROLL) / turns));
    }
    for (; first + rows <= count; first += rows)
        multiply_tile(job, first, &weights, (tile_shape){rows, vectors, variant});
    for (; rows > 2 && first + 2 <= count; first += 2)
        multiply_tile(job, first, &weights, (tile_shape){2, vectors, variant});
    if (first < count)
        multiply_tile(job, first, &weights, (tile_shape){1, vectors, variant});
}

TERN_INLINE void multiply_width(const tern_q_multiplication *job, int vectors)
{
    if (vectors > TILE_VECTORS || job->vectors != vectors)
        return;
    if (tile_variant(job))
        multiply_rows(job, vectors, true);
    else
        multiply_rows(job, vectors, false);
}

static void multiply(const tern_q_multiplication *shared)
{
    /* Stores through vector types may alias anything but a local. */
    const tern_q_multiplication job = *shared;

    multiply_width(&job, 1);
    multiply_width(&job, 2);
    multiply_width(&job, 3);
    multiply_width(&job, 4);
    multiply_width(&job, 5);
    multiply_width(&job, 6);
}

/* Staging */

#define STAGED_BYTES (TILE_PAIRED ? 2 : 1)

/* Stages `count` bytes: a constant, and at most a vector's worth. */
TERN_INLINE void stage_piece(uint8_t *to, const uint8_t *from, int count, uint8_t flip)
{
#if TILE_PAIRED
    if (count == VB_BLOCK / 2) {
        vi_store_any(to, (vint)(vc_widen(from) ^ flip));
        return;
    }
#else
    if (count == VB_BLOCK) {
        vi_store_any(to, (vint)((vbytes)vi_load_any(from) ^ flip));
        return;
    }
#endif

    uint8_t bytes[VB_BLOCK];
    int16_t words[VB_BLOCK];

    memcpy(bytes, from, (size_t)count);
    for (int i = 0; i < count; i++) {
        bytes[i] ^= flip;
        words[i] = bytes[i];
    }
    memcpy(to, TILE_PAIRED ? (const void *)words : bytes, (size_t)count * STAGED_BYTES);
}

/* The last piece overlaps the one before. */
TERN_INLINE void stage_by(int piece, uint8_t *to, int64_t to_pitch, const uint8_t *from,
                          int64_t from_pitch, int64_t rows, int64_t length, uint8_t flip)
{
    const int64_t last = length - piece;

    for (; rows > 0; rows--, to += to_pitch, from += from_pitch) {
        for (int64_t i = 0; i < last; i += piece)
            stage_piece(to + i * STAGED_BYTES, from + i, piece, flip);
        stage_piece(to + last * STAGED_BYTES, from + last, piece, flip);
    }
}

static void stage(uint8_t *to, int64_t to_pitch, const uint8_t *from, int64_t from_pitch,
                  int64_t rows, int64_t length, uint8_t flip)
{
    const int whole = VB_BLOCK / STAGED_BYTES;

    if (from_pitch == length && to_pitch == length * STAGED_BYTES) {
        length *= rows;
        rows = 1;
    }
    if (length >= whole)
        stage_by(whole, to, to_pitch, from, from_pitch, rows, length, flip);
    else if (length >= 8)
        stage_by(8, to, to_pitch, from, from_pitch, rows, length, flip);
    else if (length > 0)
        stage_by(1, to, to_pitch, from, from_pitch, rows, length, flip);
}

/* Terms that depend on one side alone */

typedef uint32_t four_sums __attribute__((vector_size(16)));

TERN_INLINE four_sums fold_to_four(vint v)
{
#if VF_LANES == 16
    typedef uint32_t eight_sums __attribute__((vector_size(32)));
    const eight_sums x = (eight_sums)__builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7) +
                         (eight_sums)__builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15);
#else
    const vuint x = (vuint)v;
#endif
#if VF_LANES == 4
    return x;
#else
    return __builtin_shufflevector(x, x, 0, 1, 2, 3) + __builtin_shufflevector(x, x, 4, 5, 6, 7);
#endif
}

/* Lane i is the sum of v[i]'s lanes. */
TERN_INLINE four_sums sum_each(const vint v[4])
{
    four_sums pairs[2];

    TERN_UNROLL
    for (int i = 0; i < 2; i++) {
        const four_sums a = fold_to_four(v[2 * i]);
        const four_sums b = fold_to_four(v[2 * i + 1]);

        pairs[i] =
            __builtin_shufflevector(a, b, 0, 4, 1, 5) + __builtin_shufflevector(a, b, 2, 6, 3, 7);
    }
    return __builtin_shufflevector(pairs[0], pairs[1], 0, 1, 4, 5) +
           __builtin_shufflevector(pairs[0], pairs[1], 2, 3, 6, 7);
}

/* Adds a vector of staged activations to a row's term, which is negated later. */
TERN_INLINE vint add_row_term(vint term, vint x, int32_t zero_point)
{
#if TILE_PAIRED
    typedef uint64_t vgroups __attribute__((vector_size(sizeof(vint))));

    return vi_dot(term, x, (vcells)((vshorts)((vgroups)x >> 32) + (int16_t)zero_point));
#elif defined(TERN_LEVEL_NEON)
    (void)zero_point;
    return vpadalq_s16(term, vpaddlq_s8((int8x16_t)x));
#else
    (void)zero_point;
    return vi_dot(term, (vcells)x, (vcells)vi_set(0x01010101));
#endif
}

/* Fewer than all lanes, from any address. */
TERN_INLINE vint load_lanes(const uint8_t *p, int count)
{
#if VF_LANES > 4
    return (vint)vf_load_part((const float *)p, count);
#else
    int32_t lanes[3] = {0};

    memcpy(&lanes[0], p, 4);
    if (count > 1)
        memcpy(&lanes[1], p + 4, 4);
    if (count > 2)
        memcpy(&lanes[2], p + 8, 4);
    return (vint){lanes[0], lanes[1], lanes[2], 0};
#endif
}

static void row_terms(const tern_q_rows *shared, int32_t zero_point, int32_t *terms)
{
    const tern_q_rows rows = *shared;
    const int64_t bytes = rows.depth * STAGED_BYTES;
    const int64_t whole = bytes & ~(VB_BLOCK - 1);
    const int lanes_left = (int)(bytes - whole) / 4;

    for (int64_t first = 0; first < rows.count; first += 4) {
        const uint8_t *starts[4];
        vint sums[4] = {{0}};

        TERN_UNROLL
        for (int r = 0; r < 4; r++)
            starts[r] = rows.starts[tern_min(first + r, rows.count - 1)];
        for (int64_t s = 0; s < rows.segments; s++) {
            const int64_t end = rows.offsets[s] + whole;

            for (int64_t at = rows.offsets[s]; at != end; at += VB_BLOCK) {
                TERN_UNROLL
                for (int r = 0; r < 4; r++)
                    sums[r] = add_row_term(sums[r], vi_load_any(starts[r] + at), zero_point);
            }
            if (!lanes_left)
                continue;
            TERN_UNROLL
            for (int r = 0; r < 4; r++)
                sums[r] =
                    add_row_term(sums[r], load_lanes(starts[r] + end, lanes_left), zero_point);
        }

        const four_sums four = -sum_each(sums) * (uint32_t)(TILE_PAIRED ? 1 : zero_point);
        memcpy(terms + first, &four, sizeof four);
    }
}

static bool column_terms(const int8_t *panel, int vectors, int64_t depth, int32_t *sums,
                         int32_t *surplus)
{
    /* With groups of 8, a column has two lanes. */
    const int spread = DEPTH_GROUP / 4;
    const int64_t group_bytes = vectors * spread * VB_BLOCK;
    vbytes lowest = {0};

    memset(sums, 0, (size_t)vectors * VF_LANES * sizeof *sums);
    for (int v = 0; v < vectors * spread; v++) {
        vint sum = {0};
        vint cross = {0};

        for (int64_t group = 0; group < depth / DEPTH_GROUP; group++) {
            const vint w = vi_load_any(panel + group * group_bytes + v * VB_BLOCK);

#if TILE_PAIRED
            sum = vi_dot(sum, (vcells)(even_bytes(w) + odd_bytes(w)), vi_set(0x00010001));
            cross = vi_dot(cross, (vcells)even_bytes(w), (vcells)odd_bytes(w));
#elif defined(TERN_LEVEL_NEON)
            sum = vpadalq_s16(sum, vpaddlq_s8((int8x16_t)w));
#else
            sum = vi_dot(sum, (vcells)vi_set(0x01010101), (vcells)w);
#endif
            lowest |= (vbytes)((vbytes)w == 0x80);
        }
        for (int lane = 0; lane < VF_LANES; lane++)
            sums[(v * VF_LANES + lane) / spread] += sum[lane];
        vi_store(surplus + v / spread * VF_LANES, cross);
    }
    return memchr(&lowest, 0xff, sizeof lowest) != NULL;
}

#if TILE_PAIRED
static void widen(int16_t *to, const int8_t *panel, int64_t bytes)
{
    for (int64_t i = 0; i < bytes; i += VB_BLOCK) {
        const vint w = vi_load_any(panel + i);

        vi_store_any(to + i, (vint)even_bytes(w));
        vi_store_any(to + i + VB_BLOCK / 2, (vint)odd_bytes(w));
    }
}
#endif

const tern_q_product_kernels TERN_AT_LEVEL(tern_q_products) = {
    .level = TERN_LEVEL_NAME,
    .lanes = VF_LANES,
    .panel_vectors = TILE_VECTORS,
    .depth_group = DEPTH_GROUP,
    .depth_step = DEPTH_STEP,
    .takes_signed = VB_SIGNED,
    .paired = TILE_PAIRED,
    .multiply = multiply,
    .stage = stage,
    .row_terms = row_terms,
    .column_terms = column_terms,
#if TILE_PAIRED
    .widen = widen,
#endif
};
