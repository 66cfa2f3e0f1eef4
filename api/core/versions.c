#include "api/core/versions.h"

#include <inttypes.h>

#include "api/core/message.h"

typedef struct {
    tern_call *call;
    int64_t version;
    tern_buffer *items;
    bool no_memory;
} collector;

static void collect(void *user, const tern_version_info *info)
{
    collector *state = user;
    tern_version_info copy = *info;

    if (state->version != TERN_LATEST_VERSION && state->version != info->version)
        return;
    copy.name = tern_message_text(state->call, info->name);
    copy.reason = tern_message_text(state->call, info->reason);
    state->no_memory |= !copy.name || !copy.reason;
    tern_buffer_append(state->items, &copy, sizeof copy);
}

tern_status tern_call_list_versions(tern_call *call, const char *name, int64_t version,
                                    tern_version_list *out, tern_error *err)
{
    collector state = {.call = call, .version = version, .items = tern_call_buffer(call)};

    if (!state.items)
        return tern_call_no_memory(call, err);
    tern_service_visit(call->api->service, name, collect, &state);
    if (state.no_memory)
        return tern_call_no_memory(call, err);
    TERN_TRY(tern_buffer_check(state.items, err));
    out->count = state.items->length / sizeof *out->items;
    out->items = (const tern_version_info *)state.items->data;
    if (out->count > 0 || !name)
        return TERN_OK;
    if (version == TERN_LATEST_VERSION)
        return tern_fail(err, TERN_NOT_FOUND, "Could not find any versions of model %.200s", name);
    return tern_fail(err, TERN_NOT_FOUND, "Could not find version %" PRId64 " of model %.200s",
                     version, name);
}
