/* Hears of changes to files through inotify, at no cost while nothing changes. On the loop's thread
 * unless it says otherwise. */
#pragma once

#include <uv.h>

#include "runtime/base/status.h"

/* One watched path. */
typedef struct {
    int descriptor;
    const char *prefix; /* Of the names of the folder's items that matter. */
} tern_mark;

typedef struct {
    int count;
    int capacity;
    tern_mark *items;
} tern_marks;

/* A file that has been written to and not closed yet. */
typedef struct {
    int descriptor;
    uint64_t forget_at_ms; /* 0 for a free place. */
    char name[256];
} tern_writer;

typedef struct {
    int fd; /* -1 if inotify is not to be had; `error` then holds the errno. */
    int error;
    void (*changed)(void *user);
    void *user;

    /* Private. */
    uv_poll_t poll;
    uv_timer_t forget;
    tern_marks marks; /* Sorted by descriptor. */
    tern_writer writers[32];
} tern_watch;

void tern_watch_init(tern_watch *watch, uv_loop_t *loop, void (*changed)(void *user), void *user);
/* The loop must then run once more. */
void tern_watch_close(tern_watch *watch);

/* From any thread. Returns a descriptor, or -1 with errno set. */
int tern_watch_add(const tern_watch *watch, const char *path);
/* Stops watching what is not among `marks`, which it sorts, and borrows until the next call. */
void tern_watch_keep(tern_watch *watch, tern_marks marks);

/* Takes in the events that have happened so far. */
void tern_watch_catch_up(tern_watch *watch);
/* Whether someone is in the middle of writing a file of that folder whose name starts with `prefix`
 * (any, if NULL). Half an overwrite may be a valid model with the wrong weights. */
bool tern_watch_is_writing(const tern_watch *watch, int descriptor, const char *prefix);
