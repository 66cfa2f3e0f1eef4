#include "daemon/repository/watch.h"

#include <errno.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "daemon/repository/folder.h"

enum {
    /* truncate(2) writes without opening, so a close may never come. */
    WRITER_SILENCE_MS = 5000,
    /* Bounds one turn of the loop while a large copy goes on. */
    MAX_READS = 64,
};

#define EVENTS                                                                                     \
    (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_MODIFY | IN_CLOSE_WRITE |            \
     IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF)

static int by_descriptor(const void *a, const void *b)
{
    return ((const tern_mark *)a)->descriptor - ((const tern_mark *)b)->descriptor;
}

/* Any of the descriptor's marks, or NULL. */
static const tern_mark *find_mark(const tern_marks *marks, int descriptor)
{
    const tern_mark wanted = {.descriptor = descriptor};

    if (marks->count == 0)
        return NULL;
    return bsearch(&wanted, marks->items, (size_t)marks->count, sizeof wanted, by_descriptor);
}

static bool matters(const tern_watch *watch, int descriptor, const char *name)
{
    const tern_marks *marks = &watch->marks;
    const tern_mark *mark = find_mark(marks, descriptor);

    /* Without a mark, a scan that is still going on has added it. */
    if (!mark || !*name)
        return true;
    while (mark > marks->items && mark[-1].descriptor == descriptor)
        mark--;
    for (; mark < marks->items + marks->count && mark->descriptor == descriptor; mark++) {
        if (strncmp(name, mark->prefix, strlen(mark->prefix)) == 0)
            return true;
    }
    return false;
}

static tern_writer *find_writer(tern_watch *watch, int descriptor, const char *name)
{
    for (size_t i = 0; i < TERN_COUNT_OF(watch->writers); i++) {
        tern_writer *writer = &watch->writers[i];

        if (writer->forget_at_ms && writer->descriptor == descriptor && !strcmp(writer->name, name))
            return writer;
    }
    return NULL;
}

static void forget_silent_writers(uv_timer_t *timer)
{
    tern_watch *watch = timer->data;
    bool forgot = false;
    bool any_left = false;

    for (size_t i = 0; i < TERN_COUNT_OF(watch->writers); i++) {
        tern_writer *writer = &watch->writers[i];

        if (writer->forget_at_ms && writer->forget_at_ms <= uv_now(timer->loop)) {
            writer->forget_at_ms = 0;
            forgot = true;
        }
        any_left |= writer->forget_at_ms != 0;
    }
    if (!any_left)
        uv_timer_stop(timer);
    if (forgot)
        watch->changed(watch->user);
}

static void note_write(tern_watch *watch, int descriptor, const char *name)
{
    tern_writer *writer = find_writer(watch, descriptor, name);

    if (!writer) {
        writer = &watch->writers[0];
        for (size_t i = 1; i < TERN_COUNT_OF(watch->writers); i++) {
            if (watch->writers[i].forget_at_ms < writer->forget_at_ms)
                writer = &watch->writers[i];
        }
        writer->descriptor = descriptor;
        snprintf(writer->name, sizeof writer->name, "%s", name);
    }
    writer->forget_at_ms = uv_now(watch->forget.loop) + WRITER_SILENCE_MS;
    if (!uv_is_active((uv_handle_t *)&watch->forget))
        uv_timer_start(&watch->forget, forget_silent_writers, 1000, 1000);
}

/* Returns whether the repository should be looked at again. */
static bool take_event(tern_watch *watch, const struct inotify_event *event)
{
    const char *name = event->len ? event->name : "";

    if ((event->mask & IN_IGNORED) || tern_is_log_file(name) || !matters(watch, event->wd, name))
        return false;
    if (event->mask & IN_MODIFY) {
        /* A hidden file is a copy that will be renamed when it is whole. */
        if (name[0] != '.')
            note_write(watch, event->wd, name);
        return false;
    }

    tern_writer *writer = find_writer(watch, event->wd, name);
    if (writer && !(event->mask & IN_ATTRIB))
        writer->forget_at_ms = 0;
    return true;
}

void tern_watch_catch_up(tern_watch *watch)
{
    alignas(struct inotify_event) char buffer[4096];
    bool changed = false;

    for (int reads = 0; watch->fd >= 0 && reads < MAX_READS; reads++) {
        const ssize_t length = read(watch->fd, buffer, sizeof buffer);

        if (length <= 0)
            break;
        for (const char *at = buffer; at < buffer + length;) {
            const struct inotify_event *event = (const struct inotify_event *)at;

            changed |= take_event(watch, event);
            at += sizeof *event + event->len;
        }
    }
    if (changed)
        watch->changed(watch->user);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    tern_watch_catch_up(poll->data);
}

bool tern_watch_is_writing(const tern_watch *watch, int descriptor, const char *prefix)
{
    for (size_t i = 0; i < TERN_COUNT_OF(watch->writers); i++) {
        const tern_writer *writer = &watch->writers[i];

        if (writer->forget_at_ms && writer->descriptor == descriptor &&
            (!prefix || !*writer->name || strncmp(writer->name, prefix, strlen(prefix)) == 0))
            return true;
    }
    return false;
}

int tern_watch_add(const tern_watch *watch, const char *path)
{
    if (watch->fd >= 0)
        return inotify_add_watch(watch->fd, path, EVENTS);
    errno = watch->error;
    return -1;
}

void tern_watch_keep(tern_watch *watch, tern_marks marks)
{
    if (marks.count > 0)
        qsort(marks.items, (size_t)marks.count, sizeof *marks.items, by_descriptor);
    for (int i = 0; i < watch->marks.count; i++) {
        const int descriptor = watch->marks.items[i].descriptor;

        if (!find_mark(&marks, descriptor))
            inotify_rm_watch(watch->fd, descriptor);
    }
    watch->marks = marks;
}

void tern_watch_init(tern_watch *watch, uv_loop_t *loop, void (*changed)(void *user), void *user)
{
    *watch = (tern_watch){.changed = changed, .user = user};
    uv_timer_init(loop, &watch->forget);
    watch->forget.data = watch;
    watch->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    watch->error = watch->fd < 0 ? errno : -uv_poll_init(loop, &watch->poll, watch->fd);
    if (watch->error == 0) {
        watch->poll.data = watch;
        uv_poll_start(&watch->poll, UV_READABLE, on_readable);
    } else if (watch->fd >= 0) {
        close(watch->fd);
        watch->fd = -1;
    }
}

void tern_watch_close(tern_watch *watch)
{
    uv_close((uv_handle_t *)&watch->forget, NULL);
    if (watch->fd < 0)
        return;
    uv_close((uv_handle_t *)&watch->poll, NULL);
    close(watch->fd);
}
