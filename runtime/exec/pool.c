#include "runtime/exec/pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/base/numbers.h"
#include "runtime/exec/cores.h"
#include "runtime/exec/fairness.h"

enum {
    /* How long a helper waits for the next loop before it sleeps: long during a run, whose serial
     * steps are short, and briefly after one, about the cost of waking it again. */
    SPIN_DURING_RUN_NS = 2000000,
    SPIN_AFTER_RUN_NS = 50000,
    /* The head start of a share that was idle. It lets a short task go before a long one's next
     * step, and keeps idleness from becoming a claim to the whole pool. */
    SHARE_CREDIT_NS = 3000000,
    /* Only the head of a long queue is searched for the most deserving task. */
    FAIR_WINDOW = 256,
    DEEPEST_LENDING = 4,
};

/* A worker's state. Others may only move it out of SPINNING or SLEEPING, and undo their own call.
 */
enum {
    BUSY,
    SPINNING,
    SLEEPING,
    RESERVED, /* A caller is writing its `loop`. */
    CALLED,
};

typedef struct {
    alignas(TERN_ALIGNMENT) _Atomic int64_t next;
    int64_t end;
} item_range;

typedef struct {
    tern_loop_fn body;
    const void *context;
    int n_ranges;
    alignas(TERN_ALIGNMENT) atomic_int helpers; /* Called and not done. */
    item_range ranges[TERN_MAX_THREADS];
} parallel_loop;

typedef struct {
    alignas(TERN_ALIGNMENT) atomic_int state;
    _Atomic(parallel_loop *) loop;
    int range;
    int group;
    tern_pool *pool;
    pthread_t thread;
} worker;

typedef struct {
    tern_task *first;
    tern_task **end;
} task_list;

struct tern_pool {
    int n_workers;
    int n_started;
    worker *workers;
    atomic_bool stopping;
    alignas(TERN_ALIGNMENT) atomic_int queued;
    alignas(TERN_ALIGNMENT) atomic_int runs;
    atomic_int outside_runs;
    pthread_mutex_t lock; /* For what follows, and for the shares. */
    task_list urgent;
    task_list shared;
    int64_t floor_ns; /* The time had by the share that was served last. */
};

static _Thread_local worker *current_worker;
/* Tasks further up this thread's stack, which wait for the running one to return. */
static _Thread_local int lenders;
static _Thread_local tern_intermission current_intermission;

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb"); /* `yield` does nothing on most cores. */
#endif
}

static bool change_state(worker *w, int from, int to)
{
    return atomic_compare_exchange_strong(&w->state, &from, to);
}

static void wake(worker *w)
{
    syscall(SYS_futex, &w->state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

/* Makes sure that an idle worker, if there is one, will look at the queue. */
static void rouse_one(tern_pool *pool)
{
    for (int i = 0; i < pool->n_workers; i++) {
        if (atomic_load(&pool->workers[i].state) == SPINNING)
            return;
    }
    for (int i = 0; i < pool->n_workers; i++) {
        if (change_state(&pool->workers[i], SLEEPING, SPINNING)) {
            wake(&pool->workers[i]);
            return;
        }
    }
}

void tern_pool_post(tern_pool *pool, tern_task *task)
{
    task_list *list = task->share ? &pool->shared : &pool->urgent;

    pthread_mutex_lock(&pool->lock);
    if (task->share)
        task->share->used_ns = tern_max(task->share->used_ns, pool->floor_ns - SHARE_CREDIT_NS);
    task->next = NULL;
    *list->end = task;
    list->end = &task->next;
    atomic_fetch_add(&pool->queued, 1);
    pthread_mutex_unlock(&pool->lock);
    rouse_one(pool);
}

/* The link to the first task of the share that has had the least time. */
static tern_task **most_deserving(tern_pool *pool)
{
    tern_task **best = &pool->shared.first;
    int seen = 0;

    for (tern_task **link = best; *link && seen < FAIR_WINDOW; link = &(*link)->next, seen++) {
        if ((*link)->share->used_ns < (*best)->share->used_ns)
            best = link;
    }
    return best;
}

static tern_task *take_task(tern_pool *pool)
{
    if (atomic_load(&pool->queued) == 0)
        return NULL;
    pthread_mutex_lock(&pool->lock);

    task_list *list = pool->urgent.first ? &pool->urgent : &pool->shared;
    tern_task **link = pool->urgent.first ? &list->first : most_deserving(pool);
    tern_task *task = *link;
    if (task) {
        *link = task->next;
        if (!task->next)
            list->end = link;
        if (task->share)
            pool->floor_ns = tern_max(pool->floor_ns, task->share->used_ns);
        atomic_fetch_sub(&pool->queued, 1);
    }
    pthread_mutex_unlock(&pool->lock);
    if (atomic_load(&pool->queued) > 0)
        rouse_one(pool);
    return task;
}

void tern_pool_charge(tern_pool *pool, tern_share *share, int64_t ns)
{
    pthread_mutex_lock(&pool->lock);
    share->used_ns += ns;
    pthread_mutex_unlock(&pool->lock);
}

bool tern_pool_is_contended(const tern_pool *pool)
{
    return lenders > 0 || atomic_load_explicit(&pool->queued, memory_order_relaxed) > 0;
}

bool tern_pool_should_yield(tern_pool *pool, const tern_share *share, int64_t ns)
{
    pthread_mutex_lock(&pool->lock);

    const tern_task *rival = *most_deserving(pool);
    const bool yield = pool->urgent.first || (rival && rival->share != share &&
                                              rival->share->used_ns < share->used_ns + ns);
    pthread_mutex_unlock(&pool->lock);
    return yield || lenders > 0;
}

void tern_pool_lend_thread(tern_pool *pool)
{
    tern_task *task = lenders < DEEPEST_LENDING ? take_task(pool) : NULL;

    if (!task)
        return;
    lenders++;
    task->run(task);
    lenders--;
}

/* Works through its own range and then the others'. A helper leaves when a task waits. */
static void run_items(const tern_pool *helped, parallel_loop *loop, int own)
{
    for (int i = 0; i < loop->n_ranges; i++) {
        item_range *range = &loop->ranges[(own + i) % loop->n_ranges];

        while (atomic_load_explicit(&range->next, memory_order_relaxed) < range->end) {
            if (helped && tern_pool_is_contended(helped))
                return;

            const int64_t item = atomic_fetch_add_explicit(&range->next, 1, memory_order_relaxed);
            if (item < range->end)
                loop->body(loop->context, item, own);
        }
    }
}

/* Returns in the BUSY state, with the loop that it was called to, or NULL to look at the queue. */
static parallel_loop *wait_for_work(worker *self, bool spin)
{
    tern_pool *pool = self->pool;
    const int64_t since_ns = spin ? tern_now_ns() : 0;

    for (unsigned round = 0;; round++) {
        const int state = atomic_load(&self->state);

        if (state == CALLED && change_state(self, CALLED, BUSY))
            return atomic_load(&self->loop);
        if (state != SPINNING && state != SLEEPING) {
            relax();
        } else if (atomic_load(&pool->queued) > 0 || atomic_load(&pool->stopping)) {
            if (change_state(self, state, BUSY))
                return NULL;
        } else if (state == SLEEPING) {
            syscall(SYS_futex, &self->state, FUTEX_WAIT_PRIVATE, SLEEPING, NULL, NULL, 0);
            /* Woken too late for a loop, it should be there for the run's next one. */
            if (atomic_load(&pool->runs) > 0 && atomic_load(&self->state) == SPINNING &&
                atomic_load(&pool->queued) == 0 && change_state(self, SPINNING, BUSY))
                return NULL;
        } else if (spin && round % 32 != 0) {
            relax();
        } else {
            const int64_t patience_ns =
                atomic_load(&pool->runs) ? SPIN_DURING_RUN_NS : SPIN_AFTER_RUN_NS;

            if (!spin || tern_now_ns() - since_ns > patience_ns)
                change_state(self, SPINNING, SLEEPING);
        }
    }
}

static void *worker_main(void *argument)
{
    worker *self = argument;
    tern_pool *pool = self->pool;
    bool called = false;

    current_worker = self;
    for (;;) {
        tern_task *task = take_task(pool);

        if (task) {
            task->run(task);
            called = false;
            continue;
        }
        if (atomic_load(&pool->stopping))
            return NULL;
        atomic_store(&self->state, SPINNING);

        parallel_loop *loop = wait_for_work(self, called);
        while (loop) {
            run_items(pool, loop, self->range);
            /* Idle again before the caller goes on, or its next loop would find nobody. */
            atomic_store(&self->state, SPINNING);
            atomic_fetch_sub(&loop->helpers, 1);
            loop = wait_for_work(self, true);
        }
        called = atomic_exchange(&self->loop, NULL) != NULL;
    }
}

/* Reserves idle workers on the caller's class of core. */
static int reserve_helpers(tern_pool *pool, int64_t wanted, worker **helpers, bool *asleep)
{
    const worker *self = current_worker && current_worker->pool == pool ? current_worker : NULL;
    /* Each thread from outside takes the place of one worker. */
    const int first = (int)tern_max(atomic_load(&pool->outside_runs), self ? 0 : 1);
    int count = 0;

    for (int i = first; i < pool->n_workers && count < wanted; i++) {
        worker *w = &pool->workers[i];
        const int state = atomic_load_explicit(&w->state, memory_order_relaxed);

        if (w->group != (self ? self->group : 0) || (state != SPINNING && state != SLEEPING) ||
            !change_state(w, state, RESERVED))
            continue;
        asleep[count] = state == SLEEPING;
        helpers[count++] = w;
    }
    return count;
}

/* Takes back the calls that no worker has answered yet, and waits for the rest. */
static void finish_loop(parallel_loop *loop, worker **helpers, int n_helpers)
{
    for (int i = 0; i < n_helpers && atomic_load(&loop->helpers) > 0; i++) {
        worker *w = helpers[i];

        if (atomic_load(&w->loop) != loop || !change_state(w, CALLED, RESERVED))
            continue;

        /* It may have finished this loop and been called to another in between. */
        const bool ours = atomic_load(&w->loop) == loop;
        atomic_store(&w->state, ours ? SPINNING : CALLED);
        if (ours)
            atomic_fetch_sub(&loop->helpers, 1);
    }
    for (unsigned round = 1; atomic_load(&loop->helpers) > 0; round++) {
        if (round % 4096 == 0)
            sched_yield(); /* The helper may be waiting for this very core. */
        relax();
    }
}

void tern_pool_set_intermission(tern_intermission intermission)
{
    current_intermission = intermission;
}

static void run_alone(int64_t count, tern_loop_fn body, const void *context)
{
    const tern_intermission intermission = current_intermission;
    /* A task on a lent thread finishes its step, or its lender could wait for ever more tasks. */
    const bool may_lend = intermission.pool && lenders == 0;

    current_intermission.pool = NULL;
    for (int64_t item = 0; item < count; item++) {
        if (may_lend && item > 0 && tern_pool_is_contended(intermission.pool))
            intermission.offer(intermission.user);
        body(context, item, 0);
    }
    current_intermission = intermission;
}

void tern_pool_for(tern_pool *pool, int64_t count, tern_loop_fn body, const void *context)
{
    worker *helpers[TERN_MAX_THREADS];
    bool asleep[TERN_MAX_THREADS];
    const bool may_spread = pool && count > 1 && !tern_pool_is_contended(pool);
    const int n_helpers = may_spread ? reserve_helpers(pool, count - 1, helpers, asleep) : 0;

    if (n_helpers == 0) {
        run_alone(count, body, context);
        return;
    }

    parallel_loop loop;
    loop.body = body;
    loop.context = context;
    loop.n_ranges = n_helpers + 1;
    atomic_init(&loop.helpers, n_helpers);
    for (int i = 0; i < loop.n_ranges; i++) {
        atomic_init(&loop.ranges[i].next, count * i / loop.n_ranges);
        loop.ranges[i].end = count * (i + 1) / loop.n_ranges;
    }
    for (int i = 0; i < n_helpers; i++) {
        helpers[i]->range = i + 1;
        atomic_store_explicit(&helpers[i]->loop, &loop, memory_order_release);
        atomic_store_explicit(&helpers[i]->state, CALLED, memory_order_release);
        if (asleep[i])
            wake(helpers[i]);
    }
    run_items(NULL, &loop, 0);
    finish_loop(&loop, helpers, n_helpers);
}

static void count_run(tern_pool *pool, int change)
{
    if (pool->n_workers == 1)
        return;
    atomic_fetch_add(&pool->runs, change);
    if (!current_worker || current_worker->pool != pool)
        atomic_fetch_add(&pool->outside_runs, change);
}

void tern_pool_enter(tern_pool *pool)
{
    count_run(pool, 1);
}

void tern_pool_leave(tern_pool *pool)
{
    count_run(pool, -1);
}

static void keep_to_group(const worker *w, const tern_cores *cores)
{
    cpu_set_t group;

    CPU_ZERO(&group);
    for (int i = 0; i < cores->count; i++) {
        if (cores->cores[i].group == w->group)
            CPU_SET(cores->cores[i].cpu, &group);
    }
    pthread_setaffinity_np(w->thread, sizeof group, &group);
}

/* Returns 0 or an errno value. */
static int start_workers(tern_pool *pool, const tern_cores *cores)
{
    sigset_t blocked;
    sigset_t previous;
    int failure = 0;

    /* Signals belong to the embedder's threads, apart from those that a fault raises. */
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    while (pool->n_started < pool->n_workers) {
        worker *w = &pool->workers[pool->n_started];

        w->pool = pool;
        w->group = cores->mixed ? cores->cores[pool->n_started % cores->count].group : 0;
        failure = pthread_create(&w->thread, NULL, worker_main, w);
        if (failure)
            break;
        pthread_setname_np(w->thread, "tern-worker");
        if (cores->mixed)
            keep_to_group(w, cores);
        pool->n_started++;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return failure;
}

static void *allocate_lines(size_t bytes)
{
    void *memory = aligned_alloc(TERN_ALIGNMENT, bytes);

    return memory ? memset(memory, 0, bytes) : NULL;
}

tern_status tern_pool_create(int threads, tern_pool **out, tern_error *err)
{
    tern_pool *pool = allocate_lines(sizeof *pool);
    cpu_set_t allowed;
    tern_cores cores;

    if (!pool)
        return tern_no_memory(err);
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    tern_cores_detect(&cores, &allowed, "");
    pthread_mutex_init(&pool->lock, NULL);
    pool->urgent.end = &pool->urgent.first;
    pool->shared.end = &pool->shared.first;
    pool->n_workers = threads > 0 ? (int)tern_min(threads, TERN_MAX_THREADS) : cores.usable;
    pool->workers = allocate_lines((size_t)pool->n_workers * sizeof(worker));
    if (!pool->workers) {
        tern_pool_destroy(pool);
        return tern_no_memory(err);
    }

    const int failure = start_workers(pool, &cores);
    if (failure) {
        tern_pool_destroy(pool);
        return tern_fail(err, TERN_FAILED, "cannot start a thread: %s", strerror(failure));
    }
    *out = pool;
    return TERN_OK;
}

void tern_pool_destroy(tern_pool *pool)
{
    if (!pool)
        return;
    atomic_store(&pool->stopping, true);
    for (int i = 0; i < pool->n_started; i++) {
        if (change_state(&pool->workers[i], SLEEPING, SPINNING))
            wake(&pool->workers[i]);
    }
    for (int i = 0; i < pool->n_started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_mutex_destroy(&pool->lock);
    free(pool->workers);
    free(pool);
}

int tern_pool_threads(const tern_pool *pool)
{
    return pool ? pool->n_workers : 1;
}
