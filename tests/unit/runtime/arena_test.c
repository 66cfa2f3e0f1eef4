#include <stdlib.h>

#include "runtime/plan/arena.h"
#include "tests/unit/suite.h"

static int count_overlaps(const tern_block *blocks, int count, size_t arena_bytes)
{
    int faults = 0;

    for (const tern_block *a = blocks; a < blocks + count; a++) {
        faults += a->offset % 64 != 0 || a->offset + a->bytes > arena_bytes;
        for (const tern_block *b = blocks; b < a; b++)
            faults += a->first <= b->last && b->first <= a->last &&
                      a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes;
    }
    return faults;
}

/* The last seed has enough blocks for the planner's second strategy. */
START_TEST(live_blocks_never_overlap)
{
    const int count = _i == 49 ? 5000 : 1 + 5 * _i;
    tern_block *blocks = calloc((size_t)count, sizeof *blocks);
    unsigned seed = (unsigned)_i;
    size_t arena_bytes;

    for (int i = 0; i < count; i++) {
        blocks[i].bytes = 1 + (size_t)rand_r(&seed) % (1 << (4 + rand_r(&seed) % 14));
        blocks[i].first = rand_r(&seed) % count;
        blocks[i].last = blocks[i].first + rand_r(&seed) % 20;
    }
    ck_assert(tern_arena_lay_out(blocks, count, 64, &arena_bytes));
    ck_assert_int_eq(count_overlaps(blocks, count, arena_bytes), 0);
    free(blocks);
}
END_TEST

START_TEST(a_chain_needs_two_buffers)
{
    tern_block blocks[10];
    size_t arena_bytes;

    for (int i = 0; i < 10; i++)
        blocks[i] = (tern_block){.bytes = 1024, .first = i, .last = i + 1};
    ck_assert(tern_arena_lay_out(blocks, 10, 64, &arena_bytes));
    ck_assert_uint_eq(arena_bytes, 2048);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, live_blocks_never_overlap, 0, 50);
    tcase_add_test(tests, a_chain_needs_two_buffers);
}
