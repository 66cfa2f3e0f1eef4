#include "daemon/schedule/batch_costs.h"

#include "tests/unit/suite.h"

enum {
    ROW_BYTES = 1000,
    MAX_ROWS = 64,
};

/* Plays a model under endless load, and returns the rows of an average run. */
static double mean_rows(int64_t fixed_ns, int64_t ns_per_row, int64_t request_rows)
{
    enum {
        RUNS = 5000
    };
    tern_batch_costs costs = {0};
    bool planned[MAX_ROWS + 1] = {false};
    int64_t total = 0;

    for (int run = 0; run < RUNS; run++) {
        const int64_t rows =
            tern_batch_costs_limit(&costs, request_rows, request_rows * ROW_BYTES, MAX_ROWS);
        const int64_t ns = fixed_ns + rows * ns_per_row;
        const bool disturbed = run % 7 == 0;

        ck_assert_int_ge(rows, request_rows);
        ck_assert_int_le(rows, MAX_ROWS);
        tern_batch_costs_record(&costs, rows, rows * ROW_BYTES,
                                disturbed || !planned[rows] ? 10 * ns : ns);
        planned[rows] = true;
        total += rows;
    }
    return (double)total / RUNS;
}

START_TEST(a_model_bound_by_its_weights_gets_full_batches)
{
    ck_assert_double_gt(mean_rows(1000000, 50000, 1), 60);
    ck_assert_double_gt(mean_rows(1000000, 50000, 5), 60);
}
END_TEST

START_TEST(a_model_bound_by_arithmetic_runs_singly)
{
    ck_assert_double_lt(mean_rows(10000, 5000000, 1), 1.05);
}
END_TEST

START_TEST(growth_stops_where_the_gain_does)
{
    const double rows = mean_rows(1000000, 1000000, 1);

    ck_assert_double_gt(rows, 7);
    ck_assert_double_lt(rows, 20);
}
END_TEST

START_TEST(long_runs_are_never_tried_together)
{
    ck_assert_double_eq(mean_rows(0, 150000000, 1), 1);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, a_model_bound_by_its_weights_gets_full_batches);
    tcase_add_test(tests, a_model_bound_by_arithmetic_runs_singly);
    tcase_add_test(tests, growth_stops_where_the_gain_does);
    tcase_add_test(tests, long_runs_are_never_tried_together);
}
