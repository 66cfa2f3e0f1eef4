/* libsystemd, which with its own libraries is a tenth of an idle server's memory. */
#pragma once

#include <systemd/sd-daemon.h>

#include "runtime/base/library.h"

#define TERN_SYSTEMD_FUNCTIONS(X)                                                                  \
    X(sd_notify) X(sd_watchdog_enabled) X(sd_listen_fds_with_names) X(sd_is_socket)

typedef struct {
    TERN_SYSTEMD_FUNCTIONS(TERN_LIBRARY_POINTER)
} tern_systemd;

/* Leaves every function NULL unless a service manager awaits notices or has passed sockets. */
TERN_MUST_USE tern_status tern_systemd_open(tern_systemd *systemd, tern_error *err);
