/* How a long task gives way to others. */
#pragma once

#include "runtime/exec/pool.h"

/* For a task that should yield but cannot return: runs one turn of a waiting task on this thread,
 * unless too many are nested already. */
void tern_pool_lend_thread(tern_pool *pool);
