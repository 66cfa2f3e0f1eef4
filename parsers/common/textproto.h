/* Protobuf's text format, read into a plain tree without a schema. */
#pragma once

#include "runtime/base/region.h"

typedef enum {
    TERN_TEXT_MESSAGE,
    TERN_TEXT_STRING, /* Quoted. Escapes are resolved and adjacent pieces joined. */
    TERN_TEXT_WORD,   /* A number, an enum name, true or false, as written. */
} tern_text_kind;

/* A repeated field appears once per element, whether or not the file used a [list]. */
typedef struct tern_text_field {
    const char *name;
    int line;
    tern_text_kind kind;
    const char *text; /* Terminated; a string may also hold NULs. Empty for a message. */
    size_t length;
    struct tern_text_field *fields; /* A message's, in the file's order. */
    struct tern_text_field *next;
} tern_text_field;

/* `root` becomes a message. Skips a byte-order mark. Messages start with "line N: ". */
TERN_MUST_USE tern_status tern_text_parse(tern_region *region, const char *text, size_t length,
                                          tern_text_field **root, tern_error *err);
/* The first field of that name in a message, which may be NULL; or NULL. */
const tern_text_field *tern_text_find(const tern_text_field *message, const char *name);

/* Each failure names the line and the field. */
TERN_MUST_USE tern_status tern_text_int(const tern_text_field *field, int64_t *out,
                                        tern_error *err);
TERN_MUST_USE tern_status tern_text_float(const tern_text_field *field, double *out,
                                          tern_error *err);
TERN_MUST_USE tern_status tern_text_bool(const tern_text_field *field, bool *out, tern_error *err);
