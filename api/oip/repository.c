/* Triton's statistics and model repository extensions. */
#include "api/core/versions.h"
#include "api/oip/oip.h"

static bool describe_durations(tern_call *call, const tern_statistics *statistics,
                               Inference__InferStatistics *out)
{
    /* perf_analyzer reads all eight without checking that they exist. */
    const struct {
        Inference__StatisticDuration **field;
        tern_tally tally;
    } durations[] = {
        {&out->success, statistics->success},
        {&out->fail, statistics->failure},
        {&out->queue, statistics->queue},
        {&out->compute_input, statistics->decode},
        {&out->compute_infer, statistics->compute},
        {&out->compute_output, statistics->encode},
        {&out->cache_hit, {0}},
        {&out->cache_miss, {0}},
    };

    for (size_t i = 0; i < TERN_COUNT_OF(durations); i++) {
        Inference__StatisticDuration *duration =
            tern_message_create(call, &inference__statistic_duration__descriptor);

        if (!duration)
            return false;
        duration->count = durations[i].tally.count;
        duration->ns = durations[i].tally.ns;
        *durations[i].field = duration;
    }
    return true;
}

static bool describe_statistics(tern_call *call, const tern_version_info *info,
                                Inference__ModelStatistics *out)
{
    out->name = (char *)info->name;
    out->version = tern_oip_version_text(call, info->version);
    out->last_inference = (uint64_t)info->statistics.last_inference_ms;
    out->inference_count = info->statistics.rows;
    out->execution_count = info->statistics.runs;
    out->inference_stats = tern_message_create(call, &inference__infer_statistics__descriptor);
    return out->version && out->inference_stats &&
           describe_durations(call, &info->statistics, out->inference_stats);
}

static tern_status statistics(tern_call *call, const void *in, void *out, tern_error *err)
{
    const Inference__ModelRequest *request = in;
    Inference__ModelStatisticsResponse *response = out;
    const char *name = *request->name ? request->name : NULL;
    tern_version_list versions;
    int64_t version;

    TERN_TRY(tern_parse_version(request->version, &version, err));
    TERN_TRY(tern_call_list_versions(call, name, version, &versions, err));
    response->model_stats =
        tern_message_create_list(call, &inference__model_statistics__descriptor, versions.count);
    if (!response->model_stats)
        return tern_call_no_memory(call, err);
    for (size_t i = 0; i < versions.count; i++) {
        const tern_version_info *info = &versions.items[i];

        if (info->state != TERN_VERSION_AVAILABLE)
            continue;
        if (!describe_statistics(call, info, response->model_stats[response->n_model_stats]))
            return tern_call_no_memory(call, err);
        response->n_model_stats++;
    }
    return TERN_OK;
}

const tern_operation tern_oip_statistics = {
    .request = &inference__model_request__descriptor,
    .response = &inference__model_statistics_response__descriptor,
    .run = statistics,
};

static tern_status list_models(tern_call *call, const void *in, void *out, tern_error *err)
{
    static char *const states[] = {
        [TERN_VERSION_LOADING] = "LOADING",
        [TERN_VERSION_AVAILABLE] = "READY",
        [TERN_VERSION_UNLOADING] = "UNLOADING",
        [TERN_VERSION_ENDED] = "UNAVAILABLE",
    };
    const Inference__RepositoryIndexRequest *request = in;
    Inference__RepositoryIndexResponse *response = out;
    tern_version_list versions;

    TERN_TRY(tern_call_list_versions(call, NULL, TERN_LATEST_VERSION, &versions, err));
    response->models =
        tern_message_create_list(call, &inference__model_index__descriptor, versions.count);
    if (!response->models)
        return tern_call_no_memory(call, err);
    for (size_t i = 0; i < versions.count; i++) {
        const tern_version_info *info = &versions.items[i];

        if (request->ready && info->state != TERN_VERSION_AVAILABLE)
            continue;

        Inference__ModelIndex *model = response->models[response->n_models++];
        model->name = (char *)info->name;
        model->state = states[info->state];
        model->reason = (char *)info->reason;
        model->version = tern_oip_version_text(call, info->version);
        if (!model->version)
            return tern_call_no_memory(call, err);
    }
    return TERN_OK;
}

const tern_operation tern_oip_index = {
    .request = &inference__repository_index_request__descriptor,
    .response = &inference__repository_index_response__descriptor,
    .run = list_models,
};

tern_status tern_oip_check_load_parameter(const char *key, tern_error *err)
{
    if (strcmp(key, "config") != 0 && strncmp(key, "file:", strlen("file:")) != 0)
        return TERN_OK;
    return tern_fail(err, TERN_UNSUPPORTED,
                     "parameter '%.100s': models and their settings come only from the "
                     "repository's folders, never from a request",
                     key);
}

static tern_status load(tern_call *call, const void *in, void *out, tern_error *err)
{
    const Inference__RepositoryModelRequest *request = in;

    (void)out;
    for (size_t i = 0; i < request->n_parameters; i++)
        TERN_TRY(tern_oip_check_load_parameter(request->parameters[i]->key, err));
    tern_call_defer(call);
    tern_service_load(call->api->service, request->model_name, tern_call_complete, call);
    return TERN_OK;
}

const tern_operation tern_oip_load = {
    .request = &inference__repository_model_request__descriptor,
    .response = &inference__empty_response__descriptor,
    .run = load,
};

static tern_status unload(tern_call *call, const void *in, void *out, tern_error *err)
{
    const Inference__RepositoryModelRequest *request = in;

    (void)out;
    (void)err;
    tern_call_defer(call);
    tern_service_unload(call->api->service, request->model_name, tern_call_complete, call);
    return TERN_OK;
}

const tern_operation tern_oip_unload = {
    .request = &inference__repository_model_request__descriptor,
    .response = &inference__empty_response__descriptor,
    .run = unload,
};
