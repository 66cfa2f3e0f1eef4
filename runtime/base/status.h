/* Failing with a message. */
#pragma once

#include <stdarg.h>

#include <tern/tern.h>

#define TERN_PRINTF(fmt, args) __attribute__((format(printf, fmt, args)))
#define TERN_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Returns from the calling function if `call` fails. */
#define TERN_TRY(call)                                                                             \
    do {                                                                                           \
        const tern_status tried_ = (call);                                                         \
        if (tried_ != TERN_OK)                                                                     \
            return tried_;                                                                         \
    } while (0)

/* All accept a NULL `err`. */
TERN_PRINTF(2, 3) void tern_error_set(tern_error *err, const char *fmt, ...);
TERN_PRINTF(2, 0) void tern_error_vset(tern_error *err, const char *fmt, va_list args);
TERN_PRINTF(2, 3) void tern_error_prefix(tern_error *err, const char *fmt, ...);

/* Both yield `code`; they are macros so that compilers and analysers can see that. fail sets the
 * text; wrap puts "context: " before it, as in "node 'a' (Softmax): axis 4 does not fit rank 3". */
#define tern_fail(err, code, ...) (tern_error_set(err, __VA_ARGS__), (tern_status)(code))
#define tern_wrap(err, code, ...) (tern_error_prefix(err, __VA_ARGS__), (tern_status)(code))
#define tern_no_memory(err) tern_fail(err, TERN_NO_MEMORY, "out of memory")
