/* How the pool shares its time, and how a long task gives way to others. */
#pragma once

#include "runtime/exec/pool.h"

/* Adds to the time that a share has had. */
void tern_pool_charge(tern_pool *pool, tern_share *share, int64_t ns);
/* Whether any task waits for a thread. Cheap. */
bool tern_pool_is_contended(const tern_pool *pool);
/* Whether a task that has run for `ns` since it was last charged should post itself again and
 * return, because a waiting one has a better right to the thread. */
bool tern_pool_should_yield(tern_pool *pool, const tern_share *share, int64_t ns);
/* For a task that should yield but cannot return: runs one turn of a waiting task on this thread,
 * unless too many are nested already. */
void tern_pool_lend_thread(tern_pool *pool);

/* A chance to lend the thread in the middle of a long step. */
typedef struct {
    tern_pool *pool; /* NULL for none. */
    void (*offer)(void *user);
    void *user;
} tern_intermission;

/* From now on, a loop that this thread runs alone calls `offer` between items while tasks wait. */
void tern_pool_set_intermission(tern_intermission intermission);
