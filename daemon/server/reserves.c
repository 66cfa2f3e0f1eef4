#include "daemon/server/reserves.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/server.h"
#include "runtime/base/numbers.h"

/* The server's own two dozen, and those of a load and a GPU driver. */
#define OWN_DESCRIPTORS 64
/* The kernel's table for so many has 2 MiB. */
#define MOST_DESCRIPTORS_AHEAD 250000
#define SPARE_BYTES (1 << 20)

static int64_t descriptor_limit(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur > INT32_MAX)
        return INT32_MAX;
    return (int64_t)files.rlim_cur;
}

static void grow_descriptor_table(int64_t highest)
{
    const int low = eventfd(0, EFD_CLOEXEC);

    if (low < 0)
        return;

    const int high = fcntl(low, F_DUPFD_CLOEXEC, (int)highest);
    close(low);
    if (high >= 0)
        close(high);
}

int64_t tern_reserve_descriptors(int64_t wanted_connections)
{
    struct rlimit files;

    /* The usual soft limit of 1,024 is there for select(), which nothing here uses. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }

    const int64_t limit = descriptor_limit();
    const int64_t left = tern_max(limit - OWN_DESCRIPTORS, limit / 4);
    const int64_t for_groups = left / TERN_CONNECTIONS_PER_GROUP * TERN_DESCRIPTORS_PER_GROUP;
    const int64_t connections = tern_min(wanted_connections, left - for_groups);
    const int64_t most = tern_min(limit - 1, MOST_DESCRIPTORS_AHEAD);

    grow_descriptor_table(tern_min(connections + OWN_DESCRIPTORS, most));
    return connections;
}

/* Memory for libuv when the system has none. It is never reused, and costs nothing untouched. */
static _Alignas(max_align_t) char spare[SPARE_BYTES];
static atomic_size_t spare_used;

static bool is_spare(const void *memory)
{
    return (uintptr_t)memory - (uintptr_t)spare < sizeof spare;
}

static void *take_spare(size_t bytes)
{
    const size_t unit = sizeof(max_align_t);

    if (bytes >= sizeof spare)
        return NULL;

    const size_t taken = (bytes / unit + 1) * unit;
    const size_t start = atomic_fetch_add(&spare_used, taken);
    return start + taken <= sizeof spare ? spare + start : NULL;
}

static void *loop_malloc(size_t bytes)
{
    void *memory = malloc(bytes);

    return memory ? memory : take_spare(bytes);
}

static void *loop_calloc(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    size_t bytes;

    return memory || __builtin_mul_overflow(count, size, &bytes) ? memory : take_spare(bytes);
}

static void loop_free(void *memory)
{
    if (!is_spare(memory))
        free(memory);
}

static void *loop_realloc(void *memory, size_t bytes)
{
    const size_t held = is_spare(memory) ? (size_t)(spare + sizeof spare - (char *)memory)
                                         : malloc_usable_size(memory);
    void *moved = loop_malloc(bytes);

    if (moved && memory) {
        memmove(moved, memory, bytes < held ? bytes : held);
        loop_free(memory);
    }
    return moved;
}

void tern_reserve_memory_for_loop(void)
{
    uv_replace_allocator(loop_malloc, loop_realloc, loop_calloc, loop_free);
}

static void do_nothing(uv_work_t *work)
{
    (void)work;
}

void tern_reserve_for_loop(tern_reserves *reserves, uv_loop_t *loop)
{
    uv_queue_work(loop, &reserves->work, do_nothing, NULL);
}
