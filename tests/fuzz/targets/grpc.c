/* Feeds a gRPC session what a client sends after HTTP/2's preface, and then hangs up. */
#include "api/core/api.h"
#include "api/grpc/session.h"
#include "api/log.h"
#include "runtime/base/numbers.h"
#include "tests/fuzz/service.h"
#include "tests/fuzz/target.h"

enum {
    PIECE_BYTES = 97
};

static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

static const tern_server_settings limits = {
    .max_body_bytes = 64 << 10,
    .max_header_bytes = 4 << 10,
    .max_streams = 8,
    .max_inflight_bytes = 1 << 20,
    .max_image_pixels = 1 << 10,
    .receive_timeout_ms = 1000,
    .idle_timeout_ms = 1000,
};

static void ignore_wake(void *user)
{
    (void)user;
}

static void work(tern_api *api)
{
    uv_run(api->loop, UV_RUN_DEFAULT);
    fuzz_service_work(api->service);
}

static void discard_output(tern_session *session)
{
    tern_buffer out = {0};

    tern_session_produce(session, &out, SIZE_MAX);
    tern_buffer_clear(&out);
}

static void converse(tern_api *api, tern_session *session, const uint8_t *data, size_t size)
{
    tern_session_receive(session, preface, strlen(preface));
    /* Work lags a piece behind, so that resets and the hang-up meet calls in progress. */
    for (size_t at = 0; at < size && !tern_session_is_over(session); at += PIECE_BYTES) {
        work(api);
        tern_session_receive(session, data + at, tern_min((int64_t)(size - at), PIECE_BYTES));
        discard_output(session);
    }
    if (size % 2) {
        work(api);
        tern_session_expire(session, INT64_MAX, "too slow");
        tern_session_drain(session);
        discard_output(session);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tern_api api = {
        .loop = uv_default_loop(),
        .service = fuzz_service(),
        .settings = limits,
        .budget = {.limit = limits.max_inflight_bytes},
    };

    tern_log_configure(TERN_LOG_ERROR, TERN_LOG_TEXT);

    tern_session *session = tern_session_create(&api, "fuzzer", ignore_wake, NULL);
    fuzz_require(session, "there is a session");
    converse(&api, session, data, size);
    tern_session_destroy(session);
    work(&api);
    fuzz_require(api.calls == 0, "every call has ended");
    fuzz_require(atomic_load(&api.budget.held) == 0, "the requests' memory has come back");
    fuzz_require(fuzz_service_is_idle(api.service), "the model has been released");
    return 0;
}
