#include "api/tfs/texts.h"

#include "api/http/rest.h"
#include "api/json/writer.h"
#include "api/tfs/photos.h"

#define TEXTS_FORM "{\"instances\": [...]}"

typedef struct {
    tern_text_task task; /* First, so that the request's details lead back here. */
    tern_inference *inference;
    const char *reply_key;
} classification;

/* Alone, in a list, or in a list of pairs. */
static bool starts_with_string(tern_json json)
{
    tern_json_take(&json, '[');
    tern_json_take(&json, '[');
    return tern_json_peek(&json) == '"';
}

bool tern_tfs_has_texts(const tern_inference *inference)
{
    const tern_servable *servable = inference->request.servable;
    tern_call *call = inference->call;
    tern_json json;
    tern_json value;

    if (servable->max_texts == 0)
        return false;
    if (tern_rest_of(call)->form_type ||
        tern_json_open(&json, tern_call_body(call), tern_call_body_bytes(call), NULL) != TERN_OK)
        return false;
    if (tern_json_peek(&json) != '{')
        return tern_json_peek(&json) != '\0';
    return (tern_json_find(&json, "instances", SIZE_MAX, &value) ||
            tern_json_find(&json, "inputs", SIZE_MAX, &value)) &&
           starts_with_string(value);
}

static tern_status read_item(tern_call *call, tern_json *json, tern_text *out, tern_error *err)
{
    if (!tern_json_take(json, '['))
        return tern_text_read(call, json, &out->text, err);
    TERN_TRY(tern_text_read(call, json, &out->text, err));
    if (tern_json_take(json, ','))
        TERN_TRY(tern_text_read(call, json, &out->pair, err));
    return tern_json_take(json, ']') ? TERN_OK
                                     : tern_json_expected(json, "the end of a pair of texts", err);
}

static tern_status read_member(void *user, tern_json *json, const char *key, tern_error *err)
{
    classification *self = user;
    bool cuts;

    if (strcmp(key, "truncate") == 0) {
        TERN_TRY(tern_json_bool(json, &cuts, err));
        self->task.cut = cuts ? TERN_CUT_END : TERN_CUT_NOTHING;
        return TERN_OK;
    }
    if (strcmp(key, "instances") != 0 && strcmp(key, "inputs") != 0)
        return tern_json_skip(json, err);
    if (self->task.count > 0)
        return tern_fail(err, TERN_INVALID, "the body may have only one 'instances' or 'inputs'");
    self->reply_key = strcmp(key, "inputs") == 0 ? "outputs" : "predictions";
    return tern_texts_read(self->inference, json, tern_json_peek(json) != '[', read_item,
                           (tern_text){0}, &self->task, err);
}

/* In any quotes, or in none. */
static bool has_key(const char *text, const char *key)
{
    for (const char *at = strstr(text, key); at; at = strstr(at, key)) {
        at += strlen(key);
        if (at[strspn(at, "\"'\\ ")] == ':')
            return true;
    }
    return false;
}

/* As behind a comment, a code fence, or the quote that Windows's shell passes on. */
static bool holds_request(const char *text)
{
    const char *object = strchr(text, '{');

    return object && (has_key(object, "instances") || has_key(object, "inputs"));
}

static bool is_list(tern_json json)
{
    return starts_with_string(json) || tern_json_peek(&json) == '{';
}

/* Anything at all would get a class, so a request in the wrong form must not pass for a text. */
static tern_status check_plain_text(tern_call *call, tern_json body, tern_error *err)
{
    const bool is_form = tern_rest_of(call)->claims_fields && tern_rest_starts_with_field(body.at);

    if (tern_json_take(&body, '[') && is_list(body))
        return tern_fail(err, TERN_INVALID, "a list of texts must come as " TEXTS_FORM);
    if (holds_request(body.at))
        return tern_fail(err, TERN_INVALID,
                         "the body has other text before its JSON; send " TEXTS_FORM " alone");
    if (tern_rest_of(call)->claims_json)
        return tern_fail(err, TERN_INVALID,
                         "the body is sent as application/json, so it must be " TEXTS_FORM);
    if (is_form)
        return tern_fail(
            err, TERN_INVALID,
            "the body is a URL-encoded form; send the text as text/plain, or as " TEXTS_FORM);
    return TERN_OK;
}

static tern_status read_plain_text(classification *self, const tern_json *body, tern_error *err)
{
    tern_call *call = self->inference->call;

    TERN_TRY(check_plain_text(call, *body, err));

    tern_text *text = tern_call_alloc(call, 1, sizeof *text);
    if (!text)
        return tern_call_no_memory(call, err);
    text->text = (tern_span){body->at, (size_t)(body->end - body->at)};
    self->task.count = 1;
    self->task.texts = text;
    return TERN_OK;
}

tern_status tern_tfs_read_texts(tern_inference *inference, tern_selection selection,
                                tern_error *err)
{
    tern_call *call = inference->call;
    classification *self = tern_call_alloc(call, 1, sizeof *self);
    tern_json json;

    if (!self)
        return tern_call_no_memory(call, err);
    *self = (classification){
        .task.selection = selection, .inference = inference, .reply_key = "predictions"};
    TERN_TRY(tern_inference_set_task(inference, TERN_TASK_CLASSIFY, &self->task, err));
    TERN_TRY(tern_json_open(&json, tern_call_body(call), tern_call_body_bytes(call), err));
    if (tern_json_peek(&json) != '{')
        return read_plain_text(self, &json, err);
    TERN_TRY(tern_rest_open_json(call, &json, err));
    TERN_TRY(tern_json_document(&json, read_member, self, err));
    return self->task.count > 0 ? TERN_OK : tern_fail(err, TERN_INVALID, "the body has no texts");
}

tern_status tern_tfs_write_classes(tern_inference *inference, tern_error *err)
{
    const classification *self = inference->request.details;
    const tern_text_task *task = &self->task;
    tern_buffer *out = &inference->call->reply;

    if (task->selection.top > 0)
        return tern_tfs_put_findings(&task->findings, out, err);
    tern_buffer_text(out, "{");
    tern_json_put_key(out, self->reply_key);
    tern_json_put_tensor(out, TERN_FLOAT32, 2, (int64_t[]){task->count, task->width}, task->values);
    tern_buffer_text(out, "}\n");
    return TERN_OK;
}
