/* One HTTP request: from its headers to a dispatched call, and from the answer to a response. */
#include <stdio.h>
#include <strings.h>

#include "api/core/inflate.h"
#include "api/http/admission.h"
#include "api/http/connection.h"
#include "api/http/headers.h"
#include "api/http/parts.h"
#include "api/http/routes.h"
#include "api/json/writer.h"
#include "api/log.h"
#include "runtime/base/numbers.h"

/* Many clients read nothing until they have sent their whole body, so a refused body is read and
 * dropped, up to so many bytes beyond the limit. */
#define MAX_DISCARDED_BYTES ((int64_t)256 << 20)
#define BODY_ALIGNMENT 16
#define COUNTED_BLOCK_BYTES ((size_t)64 << 10)

typedef struct {
    tern_rest_call rest;
    tern_http_connection *connection;
    const char *method; /* NULL until the headers have come. */
    const char *path;
    const char *version;
    const tern_route *route;
    int64_t expected_bytes;
    int64_t received_bytes;
    bool dispatched;
    /* Ready, and waiting for libmicrohttpd to ask for it. */
    struct MHD_Response *response;
    unsigned code;
    tern_http_parts parts;
} exchange;

static tern_http_connection *connection_of(struct MHD_Connection *mhd)
{
    return MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

typedef struct {
    tern_query_visitor visit;
    void *user;
} query_visit;

static enum MHD_Result visit_argument(void *user, enum MHD_ValueKind kind, const char *key,
                                      const char *value)
{
    const query_visit *query = user;

    (void)kind;
    query->visit(query->user, key, value);
    return MHD_YES;
}

void tern_rest_visit_query(tern_call *call, tern_query_visitor visit, void *user)
{
    query_visit query = {.visit = visit, .user = user};

    MHD_get_connection_values(((exchange *)call)->connection->mhd, MHD_GET_ARGUMENT_KIND,
                              visit_argument, &query);
}

const char *tern_rest_query(tern_call *call, const char *key)
{
    return MHD_lookup_connection_value(((exchange *)call)->connection->mhd, MHD_GET_ARGUMENT_KIND,
                                       key);
}

/* A response that lacks a header is dropped, and its connection with it. */
static void add_header(exchange *self, const char *key, const char *value)
{
    if (self->response && MHD_add_response_header(self->response, key, value) == MHD_NO) {
        MHD_destroy_response(self->response);
        self->response = NULL;
    }
}

static bool is_in_parts(const exchange *self)
{
    return self->parts.connection != NULL;
}

static void describe_reply(exchange *self)
{
    const tern_rest_call *rest = &self->rest;

    if (rest->reply_json_bytes) {
        char length[24];

        snprintf(length, sizeof length, "%zu", rest->reply_json_bytes);
        add_header(self, "Inference-Header-Content-Length", length);
    }
    if (rest->reply_policy) {
        add_header(self, "Content-Security-Policy", rest->reply_policy);
        add_header(self, "X-Content-Type-Options", "nosniff");
    }
    if (rest->reply_policy || is_in_parts(self))
        add_header(self, "Cache-Control", "no-cache");
    /* Otherwise nginx gathers the parts. */
    if (is_in_parts(self))
        add_header(self, "X-Accel-Buffering", "no");
    add_header(self, "Content-Type", rest->reply_type ? rest->reply_type : "application/json");
}

static ssize_t read_counted(void *user, uint64_t position, char *block, size_t room)
{
    exchange *self = user;
    const tern_buffer *reply = &self->rest.call.reply;
    const int64_t bytes = tern_min((int64_t)(reply->length - position), (int64_t)room);

    memcpy(block, reply->data + position, (size_t)bytes);
    tern_progress_add(&self->connection->peer.progress, bytes);
    return bytes;
}

static void respond_with_reply(exchange *self)
{
    const tern_buffer *reply = &self->rest.call.reply;

    /* A Unix socket keeps no count of what has passed, so a long reply goes in counted blocks. */
    if (self->connection->peer.is_local && reply->length > COUNTED_BLOCK_BYTES)
        self->response = MHD_create_response_from_callback(reply->length, COUNTED_BLOCK_BYTES,
                                                           read_counted, self, NULL);
    else
        self->response =
            MHD_create_response_from_buffer(reply->length, reply->data, MHD_RESPMEM_PERSISTENT);
    describe_reply(self);
}

static void respond_with_error(exchange *self, tern_outcome outcome, const tern_error *err)
{
    tern_buffer body = {0};

    if (self->route && self->route->put_error) {
        self->route->put_error(&body, outcome, err);
    } else {
        tern_buffer_text(&body, "{\"error\":");
        tern_json_put_string(&body, err->text);
        tern_buffer_text(&body, "}");
    }
    tern_buffer_text(&body, "\n");
    if (body.status == TERN_OK)
        self->response =
            MHD_create_response_from_buffer(body.length, body.data, MHD_RESPMEM_MUST_COPY);
    tern_buffer_clear(&body);
    add_header(self, "Content-Type", "application/json");
    if (outcome == TERN_UNAUTHENTICATED)
        add_header(self, "WWW-Authenticate", "Bearer");
    else if (outcome == TERN_WRONG_METHOD)
        add_header(self, "Allow", self->route->method);
    else if (outcome == TERN_BUSY)
        add_header(self, "Retry-After", "1");
}

static void add_common_headers(exchange *self)
{
    const tern_api *api = self->connection->api;

    if (api->settings.cors) {
        add_header(self, "Access-Control-Allow-Origin", "*");
        add_header(self, "Access-Control-Allow-Methods", "POST, GET");
        add_header(self, "Access-Control-Allow-Headers",
                   "Content-Type, Content-Encoding, Authorization, "
                   "Inference-Header-Content-Length");
        add_header(self, "Access-Control-Expose-Headers", "Inference-Header-Content-Length");
    }
    if (api->draining)
        add_header(self, "Connection", "close");
}

static bool take_part(tern_call *call)
{
    exchange *self = (exchange *)call;

    if (!is_in_parts(self)) {
        self->code = MHD_HTTP_OK;
        self->response = tern_http_parts_begin(&self->parts, self->connection, self->version);
        describe_reply(self);
        add_common_headers(self);
    }
    return tern_http_parts_add(&self->parts, &call->reply);
}

static void answer(tern_call *call, tern_outcome outcome, const tern_error *err)
{
    exchange *self = (exchange *)call;

    if (is_in_parts(self)) {
        if (outcome == TERN_OK)
            tern_http_parts_add(&self->parts, &call->reply);
        tern_http_parts_end(&self->parts, outcome == TERN_OK);
        return;
    }
    self->code = (unsigned)tern_outcome_http(outcome);
    if (outcome == TERN_OK)
        respond_with_reply(self);
    else
        respond_with_error(self, outcome, err);
    add_common_headers(self);
    if (self->connection->is_suspended)
        tern_http_resume(self->connection);
}

static enum MHD_Result send_response(exchange *self)
{
    tern_http_connection *connection = self->connection;
    const int64_t now = tern_now_ns();

    if (!self->response)
        return MHD_NO;
    if (connection->api->settings.access_log) {
        char route[512];

        snprintf(route, sizeof route, "%s %s", self->method, self->path);
        tern_log_access("http", connection->peer.address, route, (int)self->code,
                        now - self->rest.call.arrived_ns);
    }
    tern_peer_enter(&connection->peer, TERN_PEER_SENDING, now);
    return MHD_queue_response(connection->mhd, self->code, self->response);
}

static bool is_of_type(const char *content_type, const char *name)
{
    return content_type && strncasecmp(content_type, name, strlen(name)) == 0;
}

static tern_status note_content_type(exchange *self, const char *type, tern_error *err)
{
    self->rest.claims_json = is_of_type(type, "application/json");
    self->rest.claims_fields = is_of_type(type, "application/x-www-form-urlencoded");
    if (!is_of_type(type, "multipart/form-data"))
        return TERN_OK;
    /* A copy, since the call may outlive its request. */
    self->rest.form_type = tern_call_format(&self->rest.call, "%s", type);
    return self->rest.form_type ? TERN_OK : tern_call_no_memory(&self->rest.call, err);
}

static tern_outcome admit(exchange *self, const tern_http_headers *headers, tern_error *err)
{
    tern_call *call = &self->rest.call;
    tern_outcome outcome =
        tern_route_find(&self->rest, self->method, self->path, &self->route, err);

    if (outcome != TERN_OK)
        return outcome;
    outcome = tern_http_admit(self->connection, self->route, headers, err);
    if (outcome != TERN_OK)
        return outcome;

    const tern_encoding encoding = tern_encoding_named(headers->content_encoding);
    if (encoding == TERN_ENCODING_UNKNOWN) {
        tern_error_set(err, "Content-Encoding is '%.40s', not gzip or deflate",
                       headers->content_encoding);
        return TERN_WRONG_ENCODING;
    }
    call->deflated = encoding == TERN_ENCODING_DEFLATED;
    TERN_TRY(note_content_type(self, headers->content_type, err));
    tern_call_limit_body(call, self->route->clearance);
    return tern_call_check_size(call, (uint64_t)tern_max(headers->content_length, 0), err);
}

static tern_status receive(exchange *self, const char *data, size_t bytes, tern_error *err)
{
    tern_call *call = &self->rest.call;
    const size_t total = call->body_start + (size_t)self->expected_bytes + TERN_BODY_PADDING;

    TERN_TRY(tern_call_check_size(call, (uint64_t)self->received_bytes, err));
    tern_buffer_receive(&call->body, data, bytes, total);
    return tern_buffer_check(&call->body, err);
}

/* Shifts the body so that the binary tensors after its JSON are aligned, and need no copy. */
static tern_status align_tensors(exchange *self, tern_error *err)
{
    static const char filler[BODY_ALIGNMENT];
    tern_call *call = &self->rest.call;

    if (self->rest.json_bytes <= 0)
        return TERN_OK;
    call->body_start = BODY_ALIGNMENT - (size_t)self->rest.json_bytes % BODY_ALIGNMENT;
    return receive(self, filler, call->body_start, err);
}

static bool is_worth_discarding(const exchange *self, int64_t bytes)
{
    return bytes - MAX_DISCARDED_BYTES <= self->connection->api->settings.max_body_bytes;
}

static enum MHD_Result on_headers(exchange *self)
{
    tern_call *call = &self->rest.call;
    tern_http_headers headers;
    tern_error err;
    tern_outcome outcome = tern_http_read_headers(call->api, self->connection->mhd, &headers, &err);

    /* A response at this stage closes the connection. */
    if (outcome != TERN_OK) {
        tern_call_answer(call, outcome, &err);
        return send_response(self);
    }
    self->rest.json_bytes = headers.json_bytes;
    self->rest.may_want_page = !headers.accept || strcasestr(headers.accept, "text/html");
    self->expected_bytes =
        headers.content_length < 0 ? call->api->settings.max_body_bytes : headers.content_length;
    if (call->api->settings.cors && strcmp(self->method, "OPTIONS") == 0) {
        tern_call_answer(call, TERN_OK, NULL);
        return MHD_YES;
    }
    outcome = admit(self, &headers, &err);
    if (outcome == TERN_OK)
        outcome = align_tensors(self, &err);
    if (outcome == TERN_OK)
        return MHD_YES;
    tern_call_answer(call, outcome, &err);
    if (headers.expects_continue || !is_worth_discarding(self, headers.content_length))
        return send_response(self);
    return MHD_YES;
}

static enum MHD_Result on_data(exchange *self, const char *data, size_t bytes)
{
    tern_call *call = &self->rest.call;
    tern_error err;

    self->received_bytes += (int64_t)bytes;
    tern_progress_add(&self->connection->peer.progress, (int64_t)bytes);
    if (!call->answer || self->connection->is_abandoned)
        return is_worth_discarding(self, self->received_bytes) ? MHD_YES : MHD_NO;

    const tern_status status = receive(self, data, bytes, &err);
    if (status != TERN_OK) {
        tern_buffer_clear(&call->body);
        tern_call_answer(call, status, &err);
    }
    return MHD_YES;
}

static enum MHD_Result on_complete(exchange *self)
{
    tern_call *call = &self->rest.call;

    if (self->connection->is_abandoned)
        return MHD_NO;
    if (call->answer && !self->dispatched) {
        self->dispatched = true;
        tern_call_dispatch(call, self->route->handler);
    }
    if (!call->answer || is_in_parts(self))
        return send_response(self);
    tern_http_suspend(self->connection);
    return MHD_YES;
}

void *tern_exchange_begin(void *user, const char *uri, struct MHD_Connection *mhd)
{
    tern_http_connection *connection = connection_of(mhd);
    exchange *self = tern_call_create(connection->api, sizeof *self);

    (void)user;
    (void)uri;
    if (!self)
        return NULL;
    self->connection = connection;
    connection->call = &self->rest.call;
    self->rest.call.answer = answer;
    self->rest.call.take_part = take_part;
    self->rest.call.arrived_ns = tern_now_ns();
    tern_peer_enter(&connection->peer, TERN_PEER_RECEIVING, self->rest.call.arrived_ns);
    return self;
}

enum MHD_Result tern_exchange_continue(void *user, struct MHD_Connection *mhd, const char *path,
                                       const char *method, const char *version, const char *data,
                                       size_t *bytes, void **context)
{
    exchange *self = *context;
    const size_t arrived = *bytes;

    (void)user;
    (void)mhd;
    if (!self || self->connection->peer.state == TERN_PEER_CLOSING)
        return MHD_NO;
    if (!self->method) {
        self->method = method;
        self->path = path;
        self->version = version;
        return on_headers(self);
    }
    *bytes = 0;
    return arrived ? on_data(self, data, arrived) : on_complete(self);
}

void tern_exchange_end(void *user, struct MHD_Connection *mhd, void **context,
                       enum MHD_RequestTerminationCode code)
{
    exchange *self = *context;

    (void)user;
    (void)mhd;
    (void)code;
    if (!self)
        return;
    *context = NULL;
    self->connection->call = NULL;
    tern_peer_enter(&self->connection->peer, TERN_PEER_IDLE, tern_now_ns());
    if (self->response)
        MHD_destroy_response(self->response);
    tern_http_parts_deinit(&self->parts);
    tern_call_release(&self->rest.call);
}
