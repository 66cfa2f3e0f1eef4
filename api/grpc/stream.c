#include "api/grpc/stream.h"

#include <stdlib.h>

#include "api/log.h"
#include "runtime/base/numbers.h"

/* Beyond so many open messages a stream gets no more flow-control credit, so a fast client waits.
 */
#define MAX_OPEN_MESSAGES 64

tern_stream *tern_stream_create(tern_session *session, int32_t id)
{
    tern_stream *stream = calloc(1, sizeof *stream);

    if (!stream)
        return NULL;
    stream->session = session;
    stream->id = id;
    stream->arrived_ns = tern_now_ns();
    stream->active_ns = stream->arrived_ns;
    stream->receiving_since_ns = stream->arrived_ns;
    stream->backlog.budget = &session->api->budget;
    stream->watched.budget = &session->api->budget;
    STAILQ_INIT(&stream->messages);
    LIST_INSERT_HEAD(&session->streams, stream, link);
    session->has_requests = true;
    session->active_ns = stream->arrived_ns;
    return stream;
}

void tern_stream_drop_first(tern_stream *stream)
{
    tern_stream_message *message = STAILQ_FIRST(&stream->messages);

    STAILQ_REMOVE_HEAD(&stream->messages, link);
    stream->n_messages--;
    stream->sent_bytes = 0;
    stream->sending_since_ns = 0;
    stream->session->unanswered -= !message->answered;
    tern_buffer_clear(&message->failure);
    tern_call_release(&message->grpc.call);
}

static void stop_reading(tern_stream *stream)
{
    tern_call_release((tern_call *)stream->incoming);
    stream->incoming = NULL;
    tern_buffer_clear(&stream->backlog);
    stream->backlog_start = 0;
    stream->receiving_since_ns = 0;
    stream->input_over = true;
}

static void log_access(const tern_stream *stream)
{
    const tern_stream_headers *headers = &stream->headers;
    const char *path = headers->method ? headers->method->path : headers->unknown_path;

    tern_log_access("grpc", stream->session->peer_name, path ? path : "",
                    tern_outcome_grpc(stream->has_ended ? stream->outcome : TERN_CANCELLED),
                    tern_now_ns() - stream->arrived_ns);
}

void tern_stream_destroy(tern_stream *stream)
{
    if (stream->session->api->settings.access_log)
        log_access(stream);
    stop_reading(stream);
    while (stream->n_messages > 0)
        tern_stream_drop_first(stream);
    if (stream->is_stirred)
        TAILQ_REMOVE(&stream->session->stirred, stream, stirred_link);
    LIST_REMOVE(stream, link);
    tern_buffer_clear(&stream->status_text);
    tern_buffer_clear(&stream->watched);
    free(stream->headers.unknown_path);
    free(stream->headers.authorization);
    free(stream);
}

void tern_stream_stir(tern_stream *stream)
{
    tern_session *session = stream->session;

    if (stream->is_stirred)
        return;
    stream->is_stirred = true;
    TAILQ_INSERT_TAIL(&session->stirred, stream, stirred_link);
    session->wake(session->user);
}

/* grpc-message is percent-encoded. */
static void put_status_text(tern_buffer *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        const unsigned char c = (unsigned char)text[i];
        const bool is_edge = i == 0 || i + 1 == length;

        if (c < ' ' || c > '~' || c == '%' || (c == ' ' && is_edge))
            tern_buffer_format(out, "%%%02X", c);
        else
            tern_buffer_append(out, &c, 1);
    }
}

void tern_stream_fail(tern_stream *stream, tern_outcome outcome, const char *text)
{
    stop_reading(stream);
    stream->is_watching = false;
    stream->outcome = outcome;
    stream->status_text.length = 0;
    put_status_text(&stream->status_text, text, strlen(text));
    tern_stream_stir(stream);
}

void tern_stream_open(tern_stream *stream)
{
    tern_error err;
    const tern_outcome outcome = tern_stream_admit(stream, &err);

    if (stream->input_over)
        return;
    if (outcome != TERN_OK)
        tern_stream_fail(stream, outcome, err.text);
    else if (stream->headers.method->kind == TERN_METHOD_STREAM)
        stream->receiving_since_ns = 0;
}

static void answer(tern_call *call, tern_outcome outcome, const tern_error *err)
{
    tern_stream_message *message = (tern_stream_message *)call;
    tern_stream *stream = message->stream;
    const tern_method *method = stream->headers.method;

    message->answered = true;
    if (outcome != TERN_OK && method->report_failure && !stream->headers.wants_status) {
        method->report_failure(message->grpc.id, err->text, &message->failure);
        message->outcome = message->failure.status;
    } else if (outcome != TERN_OK) {
        tern_buffer_append(&message->failure, err->text, strlen(err->text) + 1);
        message->outcome = outcome;
    }
    stream->active_ns = tern_now_ns();
    stream->session->active_ns = stream->active_ns;
    stream->session->unanswered--;
    tern_stream_stir(stream);
}

static tern_stream_message *create_message(tern_stream *stream, bool deflated)
{
    tern_stream_message *message = tern_call_create(stream->session->api, sizeof *message);
    const tern_stream_headers *headers = &stream->headers;

    if (!message) {
        tern_stream_fail(stream, TERN_NO_MEMORY, "out of memory");
        return NULL;
    }
    message->stream = stream;
    message->grpc.method = headers->method;

    tern_call *call = &message->grpc.call;
    call->answer = answer;
    call->deflated = deflated;
    call->deadline_ns = headers->has_timeout ? stream->arrived_ns + headers->timeout_ns : 0;
    call->arrived_ns =
        headers->method->kind == TERN_METHOD_STREAM ? tern_now_ns() : stream->arrived_ns;
    return message;
}

static void dispatch(tern_stream *stream, tern_stream_message *message)
{
    STAILQ_INSERT_TAIL(&stream->messages, message, link);
    stream->n_messages++;
    stream->session->unanswered++;
    tern_call_dispatch(&message->grpc.call, tern_method_handle);
}

static void dispatch_incoming(tern_stream *stream)
{
    tern_stream_message *message = stream->incoming;

    stream->incoming = NULL;
    stream->prefix_bytes = 0;
    stream->receiving_since_ns = 0;
    dispatch(stream, message);
}

void tern_stream_ask_again(tern_stream *stream)
{
    if (stream->n_messages >= MAX_OPEN_MESSAGES) {
        tern_stream_fail(stream, TERN_BUSY, "the client does not read the changes that it watches");
        return;
    }

    tern_stream_message *message = create_message(stream, stream->watched_deflated);
    if (!message)
        return;
    tern_buffer_append(&message->grpc.call.body, stream->watched.data, stream->watched.length);
    dispatch(stream, message);
}

static void begin_message(tern_stream *stream)
{
    const uint8_t *prefix = stream->prefix;
    tern_error err;

    stream->message_bytes =
        (uint32_t)prefix[1] << 24 | (uint32_t)prefix[2] << 16 | prefix[3] << 8 | prefix[4];
    if (prefix[0] > 1 || (prefix[0] && stream->headers.encoding == TERN_ENCODING_IDENTITY))
        tern_stream_fail(stream, TERN_GARBLED,
                         "a message is flagged as compressed, but grpc-encoding names no codec");
    else if (tern_call_check_size(stream->session->api, stream->message_bytes, &err) != TERN_OK)
        tern_stream_fail(stream, TERN_LIMIT, err.text);
    else
        stream->incoming = create_message(stream, prefix[0]);
}

static size_t missing_bytes(const tern_stream *stream)
{
    return stream->message_bytes - stream->incoming->grpc.call.body.length;
}

/* These two return how many of the bytes they took. */
static size_t read_prefix(tern_stream *stream, const uint8_t *data, size_t bytes)
{
    const size_t taken =
        tern_min((int64_t)bytes, TERN_PREFIX_BYTES - (int64_t)stream->prefix_bytes);

    if (!stream->receiving_since_ns)
        stream->receiving_since_ns = tern_now_ns();
    memcpy(stream->prefix + stream->prefix_bytes, data, taken);
    stream->prefix_bytes += taken;
    if (stream->prefix_bytes == TERN_PREFIX_BYTES)
        begin_message(stream);
    return taken;
}

static size_t read_body(tern_stream *stream, const uint8_t *data, size_t bytes)
{
    tern_buffer *body = &stream->incoming->grpc.call.body;
    const size_t taken = tern_min((int64_t)bytes, (int64_t)missing_bytes(stream));
    tern_error err;

    if (taken == 0) {
        tern_stream_fail(stream, TERN_UNSUPPORTED, "the method takes one message, but more came");
    } else if (!tern_buffer_receive(body, data, taken, stream->message_bytes + TERN_BODY_PADDING)) {
        const tern_status status = tern_buffer_check(body, &err);

        tern_stream_fail(stream, status, err.text);
    }
    return taken;
}

/* Returns how many of the bytes it took. The message of a unary call waits for the stream's end. */
static size_t read_messages(tern_stream *stream, const uint8_t *data, size_t bytes)
{
    size_t used = 0;

    while (used < bytes && !stream->input_over && stream->n_messages < MAX_OPEN_MESSAGES) {
        used += stream->incoming ? read_body(stream, data + used, bytes - used)
                                 : read_prefix(stream, data + used, bytes - used);
        if (stream->incoming && missing_bytes(stream) == 0 &&
            stream->headers.method->kind == TERN_METHOD_STREAM)
            dispatch_incoming(stream);
    }
    if (used > 0 && nghttp2_session_consume_stream(stream->session->http2, stream->id, used) != 0)
        stream->session->broken = true;
    return used;
}

void tern_stream_receive(tern_stream *stream, const uint8_t *data, size_t bytes)
{
    const size_t used = stream->backlog.length ? 0 : read_messages(stream, data, bytes);
    tern_error err;

    if (used == bytes || stream->input_over)
        return;
    tern_buffer_append(&stream->backlog, data + used, bytes - used);

    const tern_status status = tern_buffer_check(&stream->backlog, &err);
    if (status != TERN_OK)
        tern_stream_fail(stream, status, err.text);
}

static void read_backlog(tern_stream *stream)
{
    tern_buffer *backlog = &stream->backlog;
    const size_t used =
        read_messages(stream, (const uint8_t *)backlog->data + stream->backlog_start,
                      backlog->length - stream->backlog_start);

    if (stream->input_over)
        return;
    stream->backlog_start += used;
    if (stream->backlog_start < backlog->length / 2)
        return;
    backlog->length -= stream->backlog_start;
    memmove(backlog->data, backlog->data + stream->backlog_start, backlog->length);
    stream->backlog_start = 0;
    if (backlog->length == 0)
        tern_buffer_clear(backlog);
}

static void start_watching(tern_stream *stream)
{
    const tern_call *call = &stream->incoming->grpc.call;

    tern_buffer_append(&stream->watched, call->body.data, call->body.length);
    stream->watched_deflated = call->deflated;
    stream->is_watching = stream->watched.status == TERN_OK;
}

static void end_input(tern_stream *stream)
{
    const tern_method_kind kind = stream->headers.method->kind;

    if (stream->incoming ? missing_bytes(stream) > 0 : stream->prefix_bytes > 0) {
        tern_stream_fail(stream, TERN_GARBLED, "the request ends in the middle of a message");
        return;
    }
    if (!stream->incoming && kind != TERN_METHOD_STREAM) {
        tern_stream_fail(stream, TERN_UNSUPPORTED, "the method takes one message, but none came");
        return;
    }
    stream->input_over = true;
    if (kind == TERN_METHOD_WATCH)
        start_watching(stream);
    if (stream->incoming)
        dispatch_incoming(stream);
}

void tern_stream_advance(tern_stream *stream)
{
    if (stream->backlog.length > 0)
        read_backlog(stream);
    if (stream->client_done && !stream->input_over && stream->backlog.length == 0)
        end_input(stream);
    tern_stream_respond(stream);
}
