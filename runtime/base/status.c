#include "runtime/base/status.h"

#include <stdio.h>

void tern_error_vset(tern_error *err, const char *fmt, va_list args)
{
    if (err)
        vsnprintf(err->text, sizeof err->text, fmt, args);
}

void tern_error_set(tern_error *err, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    tern_error_vset(err, fmt, args);
    va_end(args);
}

void tern_error_prefix(tern_error *err, const char *fmt, ...)
{
    /* Bounded, so that a long name cannot push the cause out of the message. */
    char context[320];
    va_list args;

    if (!err)
        return;
    va_start(args, fmt);
    vsnprintf(context, sizeof context, fmt, args);
    va_end(args);

    const tern_error cause = *err;
    tern_error_set(err, "%s: %s", context, cause.text);
}
