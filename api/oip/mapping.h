/* A client's POSIX shared memory, mapped so that the client cannot crash the server with it.
 *
 * Touching a page beyond the end of a file raises SIGBUS, and a client can shrink its file at any
 * time. A handler then puts zeroed pages in place, lets the access go on, and marks the mapping as
 * damaged. Thread-safe. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "runtime/base/status.h"

typedef struct tern_mapping {
    char *data;
    size_t bytes;
    /* Which bytes these are, however often they are mapped. */
    ino_t file;
    uint64_t offset;
    atomic_bool damaged;
    /* Private. */
    char *first_page;
    atomic_int references;
    LIST_ENTRY(tern_mapping) link;
} tern_mapping;

/* `key` is a name for shm_open. Returns one reference. */
TERN_MUST_USE tern_status tern_mapping_open(const char *key, uint64_t offset, uint64_t bytes,
                                            tern_mapping **out, tern_error *err);
tern_mapping *tern_mapping_retain(tern_mapping *mapping);
void tern_mapping_release(tern_mapping *mapping);
