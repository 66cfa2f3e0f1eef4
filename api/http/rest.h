/* What a REST handler sees of its request. */
#pragma once

#include "api/core/call.h"
#include "api/json/reader.h"

/* Every call that a route's handler gets is one of these. */
typedef struct {
    tern_call call;
    /* The placeholders of the route's path, decoded. Those that it lacks are empty. */
    char *name;
    char *version;
    char *label;
    int64_t json_bytes;    /* Inference-Header-Content-Length, or -1. */
    const char *form_type; /* The Content-Type of a form (form.h), or NULL. */
    bool claims_json;      /* By its Content-Type. JSON is taken under any other, too. */
    bool claims_fields;    /* Likewise, a URL-encoded form. curl's -d says that of any body. */
    bool may_want_page;    /* Accept is missing, or names text/html. */

    const char *reply_type;   /* JSON if NULL. */
    const char *reply_policy; /* A web page's Content-Security-Policy. */
    size_t reply_json_bytes;  /* If not 0, binary tensors follow so many bytes of JSON. */
} tern_rest_call;

static inline tern_rest_call *tern_rest_of(tern_call *call)
{
    return (tern_rest_call *)call;
}

/* A parameter of the query string as it was sent, or NULL. For the handler itself, on the loop. */
const char *tern_rest_query(tern_call *call, const char *key);
/* Likewise for each parameter. `value` is NULL if it has no "=". */
typedef void (*tern_query_visitor)(void *user, const char *key, const char *value);
void tern_rest_visit_query(tern_call *call, tern_query_visitor visit, void *user);

/* Whether it begins as a URL-encoded form does, with `name=`. */
bool tern_rest_starts_with_field(const char *text);
/* Text that is plainly no JSON fails with what it is. */
TERN_MUST_USE tern_status tern_rest_open_text(const tern_call *call, const char *text, size_t bytes,
                                              tern_json *json, tern_error *err);

static inline tern_status tern_rest_open_json(const tern_call *call, tern_json *json,
                                              tern_error *err)
{
    return tern_rest_open_text(call, tern_call_body(call), tern_call_body_bytes(call), json, err);
}
