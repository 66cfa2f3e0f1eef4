#include <math.h>

#include "api/core/ranking.h"
#include "tests/unit/suite.h"

START_TEST(highest_first_ties_by_index_and_nan_last)
{
    const float scores[] = {NAN, 2, -INFINITY, 5, 2, 0, 5, NAN, 1};
    const int64_t order[] = {3, 6, 1, 4, 8, 5, 2, 0, 7};
    tern_ranked best[TERN_COUNT_OF(scores)];

    tern_rank(scores, TERN_FLOAT32, TERN_COUNT_OF(scores), _i, best);
    for (int i = 0; i < _i; i++)
        ck_assert_int_eq(best[i].index, order[i]);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, highest_first_ties_by_index_and_nan_last, 1, 10);
}
