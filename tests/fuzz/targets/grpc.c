/* Feeds a gRPC session what a client sends after HTTP/2's preface, and then hangs up. */
#include "api/grpc/session.h"
#include "runtime/base/numbers.h"
#include "tests/fuzz/service.h"
#include "tests/fuzz/target.h"

enum {
    PIECE_BYTES = 97
};

static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

static void ignore_wake(void *user)
{
    (void)user;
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
        fuzz_api_work(api);
        tern_session_receive(session, data + at, tern_min((int64_t)(size - at), PIECE_BYTES));
        discard_output(session);
    }
    if (size % 2) {
        fuzz_api_work(api);
        tern_session_expire(session, INT64_MAX, "too slow");
        tern_session_drain(session);
        discard_output(session);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tern_api api;

    fuzz_api_init(&api);

    tern_session *session = tern_session_create(&api, "fuzzer", ignore_wake, NULL);
    fuzz_require(session, "there is a session");
    converse(&api, session, data, size);
    tern_session_destroy(session);
    fuzz_api_finish(&api);
    return 0;
}
