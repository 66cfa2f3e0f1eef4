#include "daemon/server/notify.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/base/numbers.h"

static void notify(const tern_notifier *notifier, const char *notice)
{
    if (notifier->systemd->sd_notify)
        notifier->systemd->sd_notify(0, notice);
}

static void feed_watchdog(uv_timer_t *timer)
{
    notify(timer->data, "WATCHDOG=1");
}

void tern_notifier_init(tern_notifier *notifier, const tern_systemd *systemd, uv_loop_t *loop)
{
    uint64_t timeout_us;

    notifier->systemd = systemd;
    notifier->status[0] = '\0';
    uv_timer_init(loop, &notifier->watchdog);
    notifier->watchdog.data = notifier;
    if (systemd->sd_watchdog_enabled && systemd->sd_watchdog_enabled(0, &timeout_us) > 0)
        uv_timer_start(&notifier->watchdog, feed_watchdog, 0, timeout_us / 3000 + 1);
}

void tern_notifier_close(tern_notifier *notifier)
{
    uv_close((uv_handle_t *)&notifier->watchdog, NULL);
}

void tern_notify_status(tern_notifier *notifier, const char *status)
{
    char notice[sizeof "STATUS=" + sizeof notifier->status];

    if (strcmp(notifier->status, status) == 0)
        return;
    snprintf(notifier->status, sizeof notifier->status, "%s", status);
    snprintf(notice, sizeof notice, "STATUS=%s", notifier->status);
    notify(notifier, notice);
}

void tern_notify_ready(const tern_notifier *notifier)
{
    notify(notifier, "READY=1");
}

void tern_notify_reloading(const tern_notifier *notifier)
{
    char notice[64];

    snprintf(notice, sizeof notice, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, tern_now_ns() / 1000);
    notify(notifier, notice);
}

void tern_notify_stopping(const tern_notifier *notifier)
{
    notify(notifier, "STOPPING=1");
}
