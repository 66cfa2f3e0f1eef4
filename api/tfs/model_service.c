/* ModelService: the status of a model's versions, and replacing the list of models. */
#include "api/core/versions.h"
#include "api/tfs/tfs.h"
#include "runtime/base/numbers.h"

static bool describe_version(tern_call *call, const tern_version_info *info,
                             Tensorflow__Serving__ModelVersionStatus *out)
{
    static const Tensorflow__Serving__ModelVersionStatus__State states[] = {
        [TERN_VERSION_LOADING] = TENSORFLOW__SERVING__MODEL_VERSION_STATUS__STATE__LOADING,
        [TERN_VERSION_AVAILABLE] = TENSORFLOW__SERVING__MODEL_VERSION_STATUS__STATE__AVAILABLE,
        [TERN_VERSION_UNLOADING] = TENSORFLOW__SERVING__MODEL_VERSION_STATUS__STATE__UNLOADING,
        [TERN_VERSION_ENDED] = TENSORFLOW__SERVING__MODEL_VERSION_STATUS__STATE__END,
    };

    out->version = tern_max(info->version, 0);
    out->state = states[info->state];
    out->status = tern_message_create(call, &tensorflow__serving__status_proto__descriptor);
    if (!out->status)
        return false;
    out->status->error_code = tern_outcome_grpc(info->status);
    out->status->error_message = (char *)info->reason;
    return true;
}

static tern_status get_status(tern_call *call, const void *in, void *out, tern_error *err)
{
    const Tensorflow__Serving__GetModelStatusRequest *request = in;
    Tensorflow__Serving__GetModelStatusResponse *response = out;
    tern_model_spec spec;
    tern_version_list versions;

    /* A label is ignored, as it is by TensorFlow Serving. */
    TERN_TRY(tern_tfs_read_spec(request->model_spec, &spec, err));
    TERN_TRY(tern_call_list_versions(call, spec.name, spec.version, &versions, err));
    response->n_model_version_status = versions.count;
    response->model_version_status = tern_message_create_list(
        call, &tensorflow__serving__model_version_status__descriptor, versions.count);
    if (!response->model_version_status)
        return tern_call_no_memory(call, err);
    for (size_t i = 0; i < versions.count; i++) {
        if (!describe_version(call, &versions.items[i], response->model_version_status[i]))
            return tern_call_no_memory(call, err);
    }
    return TERN_OK;
}

const tern_operation tern_tfs_get_status = {
    .request = &tensorflow__serving__get_model_status_request__descriptor,
    .response = &tensorflow__serving__get_model_status_response__descriptor,
    .run = get_status,
};

static tern_status read_listing(tern_call *call, const Tensorflow__Serving__ModelConfig *config,
                                tern_model_listing *out, tern_error *err)
{
    const Tensorflow__Serving__VersionPolicy *policy = config->model_version_policy;
    tern_version_label *labels = tern_call_alloc(call, config->n_version_labels, sizeof *labels);

    if (!labels)
        return tern_call_no_memory(call, err);
    for (size_t i = 0; i < config->n_version_labels; i++) {
        labels[i].label = config->version_labels[i]->key;
        labels[i].version = config->version_labels[i]->value;
    }
    *out = (tern_model_listing){
        .name = config->name,
        .base_path = config->base_path,
        .latest = 1,
        .n_labels = (int)config->n_version_labels,
        .labels = labels,
    };
    if (policy && policy->specific) {
        out->n_versions = (int)policy->specific->n_versions;
        out->versions = policy->specific->versions;
    } else if (policy && policy->all) {
        out->latest = 0;
    } else if (policy && policy->latest) {
        out->latest = tern_max(policy->latest->num_versions, 1);
    }
    return TERN_OK;
}

static tern_status reload_config(tern_call *call, const void *in, void *out, tern_error *err)
{
    const Tensorflow__Serving__ReloadConfigRequest *request = in;
    Tensorflow__Serving__ReloadConfigResponse *response = out;

    if (!request->config || !request->config->model_config_list)
        return tern_fail(err, TERN_INVALID, "the request has no config.model_config_list");

    const Tensorflow__Serving__ModelConfigList *list = request->config->model_config_list;
    tern_model_listing *models = tern_call_alloc(call, list->n_config, sizeof *models);
    response->status = tern_message_create(call, &tensorflow__serving__status_proto__descriptor);
    if (!models || !response->status)
        return tern_call_no_memory(call, err);
    for (size_t i = 0; i < list->n_config; i++)
        TERN_TRY(read_listing(call, list->config[i], &models[i], err));
    tern_call_defer(call);
    tern_service_reload(call->api->service, (int)list->n_config, models, tern_call_complete, call);
    return TERN_OK;
}

const tern_operation tern_tfs_reload_config = {
    .request = &tensorflow__serving__reload_config_request__descriptor,
    .response = &tensorflow__serving__reload_config_response__descriptor,
    .run = reload_config,
};
