/* Failures of system calls. */
#pragma once

#include <errno.h>
#include <string.h>

#include "runtime/base/status.h"

/* Words errno. A lack of memory or of descriptors has a status of its own, since it may pass. */
static inline tern_status tern_fail_errno(tern_error *err)
{
    const int cause = errno;

    tern_error_set(err, "%s", strerror(cause));
    if (cause == ENOMEM)
        return TERN_NO_MEMORY;
    if (cause == EMFILE || cause == ENFILE)
        return TERN_BUSY;
    return cause == ENOENT ? TERN_NOT_FOUND : TERN_FAILED;
}
