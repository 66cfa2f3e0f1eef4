/* Status and metadata over REST: the gRPC operations, in JSON. */
#include "api/tfs/rest.h"

#include "api/json/message.h"

static const tern_json_style style = {
    .quote_int64 = true,
    .any_type = &tensorflow__serving__signature_def_map__descriptor,
};

/* Runs an operation on `request`, whose model_spec is `field` and comes from the path. */
static tern_status run(tern_call *call, const tern_operation *operation, const void *request,
                       tern_tfs_spec **field, tern_error *err)
{
    const tern_rest_call *rest = tern_rest_of(call);
    tern_tfs_spec spec = TENSORFLOW__SERVING__MODEL_SPEC__INIT;
    Google__Protobuf__Int64Value version = GOOGLE__PROTOBUF__INT64_VALUE__INIT;
    void *response = tern_message_create(call, operation->response);

    if (!response)
        return tern_call_no_memory(call, err);
    TERN_TRY(tern_parse_version(rest->version, &version.value, err));
    spec.name = rest->name;
    if (*rest->version) {
        spec.version_choice_case = TENSORFLOW__SERVING__MODEL_SPEC__VERSION_CHOICE_VERSION;
        spec.version = &version;
    } else {
        spec.version_choice_case = TENSORFLOW__SERVING__MODEL_SPEC__VERSION_CHOICE_VERSION_LABEL;
        spec.version_label = rest->label;
    }
    *field = &spec;

    const tern_status status = operation->run(call, request, response, err);
    *field = NULL;
    if (status == TERN_OK) {
        tern_json_put_message(&call->reply, response, &style);
        tern_buffer_text(&call->reply, "\n");
    }
    return status;
}

tern_status tern_tfs_rest_status(tern_call *call, tern_error *err)
{
    Tensorflow__Serving__GetModelStatusRequest request =
        TENSORFLOW__SERVING__GET_MODEL_STATUS_REQUEST__INIT;

    return run(call, &tern_tfs_get_status, &request, &request.model_spec, err);
}

tern_status tern_tfs_rest_metadata(tern_call *call, tern_error *err)
{
    Tensorflow__Serving__GetModelMetadataRequest request =
        TENSORFLOW__SERVING__GET_MODEL_METADATA_REQUEST__INIT;

    return run(call, &tern_tfs_get_metadata, &request, &request.model_spec, err);
}
