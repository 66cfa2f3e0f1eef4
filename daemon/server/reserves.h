/* What the server sets aside at start-up, so that a later shortage fails only a piece of work. */
#pragma once

#include <stdint.h>
#include <uv.h>

typedef struct {
    uv_work_t work;
} tern_reserves;

/* Raises the limit on file descriptors as far as allowed. Returns how many of the wanted
 * connections then leave enough of them for loading models. Call it before any thread starts: it
 * grows the kernel's table of descriptors, which is slow once other threads run. */
int64_t tern_reserve_descriptors(int64_t wanted_connections);
/* libuv may abort when it gets no memory, so this gives it some to fall back on. Call it before
 * anything of libuv's. */
void tern_reserve_memory_for_loop(void);
/* Starts libuv's threads while there is room for them. `reserves` must outlive the loop. */
void tern_reserve_for_loop(tern_reserves *reserves, uv_loop_t *loop);
