/* The inner loops of NEON's float tiles. One load of a row of A serves all the steps of a turn,
 * through the by-element multiply-add. The file that includes this defines accumulate_lane.
 *
 * Cortex-A53 and A55 issue two instructions a cycle, in order, and a 128-bit load stops their
 * multiplier. So their loops load each vector in halves: one into the vector register, the other
 * into a general register, from which it is inserted. Each of those has its place between two
 * multiply-adds, which `volatile` keeps. tests/arm/issue_rules.py has the rules, and checks the
 * loops as they were built. */
#pragma once

#include "backends/cpu/float/kernels/gemm.h"

enum {
    OUT_OF_ORDER,
    A53,
    A55,
};

enum {
    HALF_BYTES = sizeof(vfloat) / 2,
    HALF_STEPS = STEPS / 2,
};

_Static_assert(STEPS == VF_LANES, "a turn takes one vector of each row");

/* sum + weights * x[lane], where `lane` is a constant. */
TERN_INLINE vfloat accumulate_lane(vfloat sum, vfloat weights, vfloat x, int lane);

TERN_INLINE const void *bytes_on(const void *p, int64_t bytes)
{
    return (const char *)p + bytes;
}

/* Weights come in pairs of vectors, which take one instruction to load. */
TERN_INLINE void turn_out_of_order(vfloat sums[][MAX_SUMS], tile_shape shape, const cursor *at,
                                   int64_t offset)
{
    const int spare = VF_REGISTERS - shape.rows * (sets_of(shape) * shape.vectors + 1);
    const int batch = spare >= 4 ? 4 : 2;
    vfloat x[MAX_ROWS];

    TERN_UNROLL
    for (int first = 0; first < STEPS * shape.vectors; first += batch) {
        vfloat weights[4];

        TERN_UNROLL
        for (int i = 0; i < batch; i++)
            weights[i] = vf_load(at->b + (first + i) * VF_LANES);
        if (shape.rows == 1) /* Or each load would be moved to its one use. */
            __asm__ volatile(""
                             : "+w"(weights[0]), "+w"(weights[1]), "+w"(weights[2]),
                               "+w"(weights[3]));
        TERN_UNROLL
        for (int r = 0; r < shape.rows; r++) {
            if (first == 0 && r == 0)
                x[0] = vf_load(bytes_on(at->a[0], offset));
            if (first == 0 && r + 1 < shape.rows)
                x[r + 1] = vf_load(bytes_on(at->a[r + 1], offset));
            TERN_UNROLL
            for (int i = 0; i < batch; i++) {
                const int step = (first + i) / shape.vectors;
                const int v = (first + i) % shape.vectors;
                vfloat *sum = &sums[step % sets_of(shape)][r * shape.vectors + v];

                *sum = accumulate_lane(*sum, weights[i], x[r], step);
            }
        }
    }
}

TERN_INLINE void one_step(vfloat *sums, tile_shape shape, const tern_real *const *a, int64_t k,
                          const tern_real *b)
{
    broadcast_step(sums, shape, a, k, b);
}

TERN_INLINE void turns_out_of_order(vfloat sums[][MAX_SUMS], tile_shape shape, cursor *at,
                                    const panel *job)
{
    const int64_t end = (at->k + job->whole_depth) * (int64_t)sizeof *at->b;
    int64_t offset = at->k * (int64_t)sizeof *at->b;

    do {
        turn_out_of_order(sums, shape, at, offset);
        fetch_ahead(at, job, shape);
        at->b += STEPS * shape.vectors * VF_LANES;
        offset += sizeof(vfloat);
        OPAQUE(at->b);
        OPAQUE(offset);
    } while (offset < end);
}

/* The registers of an in-order loop. A *group* is the TILE_ROWS multiply-adds of one vector of
 * weights, during which the next vector is loaded. While the groups of one half of the turn use
 * one half of each `x`, the other half is replaced. */
typedef struct {
    cursor at;
    uintptr_t ahead_step;
    int64_t turns;      /* That follow this one. */
    int64_t offsets[2]; /* In the rows, of what each half of the turn loads. */
    vfloat x[TILE_ROWS];
    uint64_t x_halves[TILE_ROWS];
    vfloat weights[2];
    uint64_t weights_half;
} pipeline;

/* A place in the turn. All constants. */
typedef struct {
    int vectors;
    int index;
    bool in_last_turn; /* Which must load nothing for a next one. */
} group;

typedef struct {
    char bytes[HALF_BYTES];
} half_vector;

#define HALF_AT(p, bytes) "m"(*(const half_vector *)bytes_on(p, bytes))
#define ADVANCE(variable, by) __asm__ volatile("add %0, %0, %1" : "+r"(variable) : "rI"(by))

TERN_INLINE int groups_in_turn(group g)
{
    return STEPS * g.vectors;
}

TERN_INLINE int half_of(group g)
{
    return g.index / (HALF_STEPS * g.vectors);
}

TERN_INLINE int place_in_half(group g)
{
    return g.index % (HALF_STEPS * g.vectors);
}

TERN_INLINE bool has_weights_after(group g, int distance)
{
    return !g.in_last_turn || g.index + distance < groups_in_turn(g);
}

/* From the cursor, which moves on to the next turn before the last group. */
TERN_INLINE int weights_offset(group g, int distance)
{
    const bool has_moved = g.index == groups_in_turn(g) - 1;

    return (g.index + distance - (has_moved ? groups_in_turn(g) : 0)) * (int)sizeof(vfloat);
}

TERN_INLINE void load_low_weights(pipeline *p, group g)
{
    if (has_weights_after(g, 1))
        __asm__ volatile("ldr %d0, %1"
                         : "+w"(p->weights[(g.index + 1) % 2])
                         : HALF_AT(p->at.b, weights_offset(g, 1)));
}

TERN_INLINE void insert_high_weights(pipeline *p, group g)
{
    if (has_weights_after(g, 1))
        __asm__ volatile("ins %0.d[1], %1"
                         : "+w"(p->weights[(g.index + 1) % 2])
                         : "r"(p->weights_half));
}

TERN_INLINE void load_high_weights(pipeline *p, group g, int distance)
{
    if (has_weights_after(g, distance))
        __asm__ volatile("ldr %0, %1"
                         : "=r"(p->weights_half)
                         : HALF_AT(p->at.b, weights_offset(g, distance) + HALF_BYTES));
}

/* These two act only if the group has that `place` in its half of the turn. */
TERN_INLINE void load_row(pipeline *p, group g, int place, int row)
{
    if (place_in_half(g) == place && !(g.in_last_turn && half_of(g)))
        __asm__ volatile("ldr %0, %1"
                         : "=r"(p->x_halves[row])
                         : HALF_AT(p->at.a[row], p->offsets[half_of(g)]));
}

TERN_INLINE void insert_row(pipeline *p, group g, int place, int row)
{
    if (place_in_half(g) != place)
        return;
    if (half_of(g) == 0)
        __asm__ volatile("ins %0.d[1], %1" : "+w"(p->x[row]) : "r"(p->x_halves[row]));
    else if (!g.in_last_turn)
        __asm__ volatile("ins %0.d[0], %1" : "+w"(p->x[row]) : "r"(p->x_halves[row]));
}

/* The loop's other work, one instruction a group, towards the end of each half. */
TERN_INLINE void do_chore(pipeline *p, group g)
{
    const int left = HALF_STEPS * g.vectors - 1 - place_in_half(g);

    if (half_of(g) == 0) {
        if (left == 0)
            ADVANCE(p->offsets[1], sizeof(vfloat));
        else if (left == 1)
            ADVANCE(p->at.ahead, p->ahead_step);
        else if (left - 2 < lines_ahead(g.vectors))
            __asm__ volatile("prfm pldl2keep, %0"
                             :
                             : HALF_AT((const void *)p->at.ahead, (left - 2) * LINE_BYTES));
    } else if (left == 1) {
        ADVANCE(p->at.b, groups_in_turn(g) * sizeof(vfloat));
    } else if (left == 2) {
        ADVANCE(p->offsets[0], sizeof(vfloat));
    } else if (left == 3) {
        __asm__ volatile("sub %0, %0, 1" : "+r"(p->turns));
    }
}

TERN_INLINE void multiply_row(vfloat *sums, const pipeline *p, group g, int row)
{
    vfloat *sum = &sums[row * g.vectors + g.index % g.vectors];

    *sum = accumulate_lane(*sum, p->weights[g.index % 2], p->x[row], g.index / g.vectors);
}

/* A multiply-add shares its cycle only with work on general registers, and a vector load must come
 * four cycles after a cycle without one. So every fourth cycle loads and inserts. */
TERN_INLINE void group_for_a53(vfloat *sums, pipeline *p, group g)
{
    const int row = place_in_half(g) % 3;
    const int loaded = (place_in_half(g) + 2) % 3;

    load_low_weights(p, g);
    insert_row(p, g, loaded + 1, loaded + 3);
    multiply_row(sums, p, g, 0);
    load_high_weights(p, g, 1);
    multiply_row(sums, p, g, 1);
    multiply_row(sums, p, g, 2);
    do_chore(p, g);

    insert_high_weights(p, g);
    insert_row(p, g, loaded + 1, loaded);
    multiply_row(sums, p, g, 3);
    load_row(p, g, row, row + 3);
    multiply_row(sums, p, g, 4);
    load_row(p, g, row, row);
    multiply_row(sums, p, g, 5);
}

/* Each multiply-add takes one other instruction along. A row is inserted well before its use. */
TERN_INLINE void group_for_a55(vfloat *sums, pipeline *p, group g)
{
    const int place = place_in_half(g) % 4;

    multiply_row(sums, p, g, 0);
    load_low_weights(p, g);
    multiply_row(sums, p, g, 1);
    load_row(p, g, place & 2, place / 2);
    insert_row(p, g, place | 1, place / 2);
    multiply_row(sums, p, g, 2);
    load_row(p, g, place, place + 2);
    multiply_row(sums, p, g, 3);
    insert_high_weights(p, g);
    multiply_row(sums, p, g, 4);
    load_high_weights(p, g, 2);
    multiply_row(sums, p, g, 5);
    insert_row(p, g, place, place + 2);
    do_chore(p, g);
}

TERN_INLINE void turn_in_order(vfloat *sums, int vectors, pipeline *p, int core, bool is_last)
{
    TERN_UNROLL
    for (int i = 0; i < STEPS * vectors; i++) {
        if (core == A53)
            group_for_a53(sums, p, (group){vectors, i, is_last});
        else
            group_for_a55(sums, p, (group){vectors, i, is_last});
    }
}

TERN_INLINE void turns_in_order(vfloat *sums, int vectors, cursor *at, const panel *job, int core)
{
    const int64_t offset = at->k * (int64_t)sizeof *at->b;
    pipeline p = {
        .at = *at,
        .ahead_step = job->ahead_step,
        .turns = (int64_t)((uint64_t)job->whole_depth / STEPS) - 1,
        .offsets = {offset + HALF_BYTES, offset},
    };

    p.weights[0] = vf_load(at->b);
    __asm__("" : "=w"(p.weights[1]));
    memcpy(&p.weights_half, bytes_on(at->b, 3 * HALF_BYTES), HALF_BYTES);
    TERN_UNROLL
    for (int r = 0; r < TILE_ROWS; r++)
        __asm__ volatile("ldr %d0, %1" : "=w"(p.x[r]) : HALF_AT(at->a[r], offset));
    while (p.turns)
        turn_in_order(sums, vectors, &p, core, false);
    turn_in_order(sums, vectors, &p, core, true);
    *at = p.at;
}

TERN_INLINE void add_turns(vfloat sums[][MAX_SUMS], tile_shape shape, cursor *at, const panel *job,
                           int schedule)
{
    if (schedule == OUT_OF_ORDER)
        turns_out_of_order(sums, shape, at, job);
    else
        turns_in_order(sums[0], shape.vectors, at, job, schedule);
    at->k += job->whole_depth;
}

#define DEFINE_OWN_TILES(name, vectors, core)                                                      \
    static void name(panel *job, int64_t row, int64_t end)                                         \
    {                                                                                              \
        for (; row < end; row += TILE_ROWS)                                                        \
            multiply_tile(job, row, (tile_shape){TILE_ROWS, vectors, job->last_lanes}, core);      \
    }
