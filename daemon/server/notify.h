/* Telling systemd how the server is. Without systemd it does nothing. On the loop's thread. */
#pragma once

#include <uv.h>

#include "daemon/server/systemd.h"

typedef struct {
    const tern_systemd *systemd;
    uv_timer_t watchdog;
    char status[128];
} tern_notifier;

/* The watchdog is fed from the loop, so it stops when the loop hangs. */
void tern_notifier_init(tern_notifier *notifier, const tern_systemd *systemd, uv_loop_t *loop);
/* The loop must then run once more. */
void tern_notifier_close(tern_notifier *notifier);

/* Sends it only if it differs from the last. */
void tern_notify_status(tern_notifier *notifier, const char *status);
void tern_notify_ready(const tern_notifier *notifier);
void tern_notify_reloading(const tern_notifier *notifier);
void tern_notify_stopping(const tern_notifier *notifier);
