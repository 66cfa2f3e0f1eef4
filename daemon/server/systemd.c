#include "daemon/server/systemd.h"

#include <stdlib.h>

tern_status tern_systemd_open(tern_systemd *systemd, tern_error *err)
{
    static const char *const names[] = {TERN_SYSTEMD_FUNCTIONS(TERN_LIBRARY_NAME) NULL};
    static const tern_library library = {"libsystemd.so.0", "libsystemd0",
                                         "running under a service manager", names};

    *systemd = (tern_systemd){0};
    if (!getenv("NOTIFY_SOCKET") && !getenv("LISTEN_FDS"))
        return TERN_OK;
    return tern_library_open(&library, systemd, err);
}
