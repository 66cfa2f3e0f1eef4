#include <semaphore.h>
#include <stdatomic.h>

#include "runtime/exec/fairness.h"
#include "runtime/exec/pool.h"
#include "tests/unit/suite.h"

enum {
    THREADS = 4,
    ITEMS = 37,
};

typedef struct {
    tern_task task;
    tern_pool *pool;
    int visits[ITEMS];
    atomic_int in_slot[THREADS];
    atomic_int faults;
} looper;

static void visit(const void *context, int64_t item, int thread)
{
    looper *l = (looper *)context;

    l->faults += atomic_fetch_add(&l->in_slot[thread], 1) != 0;
    l->visits[item]++;
    atomic_fetch_sub(&l->in_slot[thread], 1);
}

static void run_loops(tern_task *task)
{
    looper *l = (looper *)task;

    tern_pool_enter(l->pool);
    for (int round = 1; round <= 3000; round++) {
        tern_pool_for(l->pool, ITEMS, visit, l);
        for (int i = 0; i < ITEMS; i++)
            l->faults += l->visits[i] != round;
    }
    tern_pool_leave(l->pool);
}

static tern_pool *create_pool(int threads)
{
    tern_pool *pool;
    tern_error err;

    assert_ok(tern_pool_create(threads, &pool, &err), err);
    return pool;
}

/* With 0 to 5 tasks looping beside a caller from outside. */
START_TEST(each_item_runs_once_on_a_slot_of_its_own)
{
    tern_pool *pool = create_pool(THREADS);
    looper loopers[6] = {0};

    for (int i = 0; i <= _i; i++) {
        loopers[i].task.run = run_loops;
        loopers[i].pool = pool;
        if (i > 0)
            tern_pool_post(pool, &loopers[i].task);
    }
    run_loops(&loopers[0].task);
    tern_pool_destroy(pool);
    for (int i = 0; i <= _i; i++) {
        ck_assert_int_eq(loopers[i].faults, 0);
        ck_assert_int_eq(loopers[i].visits[0], 3000);
    }
}
END_TEST

typedef struct {
    tern_task task;
    char letter;
    char **log;
    sem_t *started;
    sem_t *gate;
} logger;

static void write_letter(tern_task *task)
{
    logger *l = (logger *)task;

    if (l->gate) {
        sem_post(l->started);
        sem_wait(l->gate);
    }
    *(*l->log)++ = l->letter;
}

START_TEST(short_work_goes_first_and_then_the_share_with_least_time)
{
    tern_pool *pool = create_pool(1);
    tern_share greedy = {0};
    tern_share modest = {0};
    char order[8] = "";
    char *log = order;
    sem_t started;
    sem_t gate;
    logger tasks[] = {
        {{.run = write_letter}, '-', &log, &started, &gate},
        {{.run = write_letter, .share = &greedy}, 'g', &log, NULL, NULL},
        {{.run = write_letter, .share = &modest}, '1', &log, NULL, NULL},
        {{.run = write_letter, .share = &modest}, '2', &log, NULL, NULL},
        {{.run = write_letter}, 's', &log, NULL, NULL},
    };

    sem_init(&started, 0, 0);
    sem_init(&gate, 0, 0);
    tern_pool_charge(pool, &greedy, 1000000);
    tern_pool_post(pool, &tasks[0].task);
    sem_wait(&started);
    for (size_t i = 1; i < 4; i++)
        tern_pool_post(pool, &tasks[i].task);
    ck_assert(tern_pool_should_yield(pool, &greedy, 0));
    ck_assert(!tern_pool_should_yield(pool, &modest, 0));
    tern_pool_post(pool, &tasks[4].task);
    sem_post(&gate);
    tern_pool_destroy(pool);
    ck_assert_str_eq(order, "-s12g");
}
END_TEST

typedef struct {
    tern_task task;
    tern_pool *pool;
    logger *visitor;
} lender;

static void log_item(const void *context, int64_t item, int thread)
{
    const lender *self = context;

    (void)thread;
    *(*self->visitor->log)++ = (char)('0' + item);
    if (item == 1)
        tern_pool_post(self->pool, &self->visitor->task);
}

static void lend(void *pool)
{
    tern_pool_lend_thread(pool);
}

static void loop_with_intermissions(tern_task *task)
{
    lender *self = (lender *)task;

    tern_pool_set_intermission((tern_intermission){self->pool, lend, self->pool});
    tern_pool_for(self->pool, 4, log_item, self);
    tern_pool_set_intermission((tern_intermission){0});
}

START_TEST(a_waiting_task_runs_between_the_items_of_a_loop)
{
    char order[8] = "";
    char *log = order;
    logger visitor = {{.run = write_letter}, 'v', &log, NULL, NULL};
    lender host = {{.run = loop_with_intermissions}, create_pool(1), &visitor};

    tern_pool_post(host.pool, &host.task);
    tern_pool_destroy(host.pool);
    ck_assert_str_eq(order, "01v23");
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, each_item_runs_once_on_a_slot_of_its_own, 0, 6);
    tcase_add_test(tests, short_work_goes_first_and_then_the_share_with_least_time);
    tcase_add_test(tests, a_waiting_task_runs_between_the_items_of_a_loop);
}
