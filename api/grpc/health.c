/* grpc.health.v1. A service is the server, one of its gRPC services, or a model. */
#include "api/grpc/methods.h"
#include "api/proto/health.pb-c.h"

#define SERVING GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING
#define NOT_SERVING GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__NOT_SERVING
#define SERVICE_UNKNOWN GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVICE_UNKNOWN

static bool names_the_server(const char *service)
{
    static const char *const names[] = {
        "",
        "inference.GRPCInferenceService",
        "tensorflow.serving.PredictionService",
        "tensorflow.serving.ModelService",
        "PredictionService",
        "ModelService",
    };

    for (size_t i = 0; i < TERN_COUNT_OF(names); i++) {
        if (strcmp(service, names[i]) == 0)
            return true;
    }
    return false;
}

static tern_status watch(tern_call *call, const void *in, void *out, tern_error *err)
{
    const Grpc__Health__V1__HealthCheckRequest *request = in;
    Grpc__Health__V1__HealthCheckResponse *response = out;
    tern_service *service = call->api->service;
    const tern_model_spec spec = {.name = request->service, .version = TERN_LATEST_VERSION};
    tern_servable *servable;

    (void)err;
    response->status = tern_service_is_ready(service) ? SERVING : NOT_SERVING;
    if (names_the_server(request->service))
        return TERN_OK;

    const tern_status found = tern_service_find(service, &spec, &servable, NULL);
    if (found == TERN_OK)
        tern_service_release(service, servable);
    else
        response->status = found == TERN_NOT_FOUND ? SERVICE_UNKNOWN : NOT_SERVING;
    return TERN_OK;
}

static tern_status check(tern_call *call, const void *in, void *out, tern_error *err)
{
    TERN_TRY(watch(call, in, out, err));
    if (((Grpc__Health__V1__HealthCheckResponse *)out)->status == SERVICE_UNKNOWN)
        return tern_fail(err, TERN_NOT_FOUND, "there is no service or model '%.200s'",
                         ((const Grpc__Health__V1__HealthCheckRequest *)in)->service);
    return TERN_OK;
}

const tern_operation tern_health_watch = {
    .request = &grpc__health__v1__health_check_request__descriptor,
    .response = &grpc__health__v1__health_check_response__descriptor,
    .run = watch,
};

const tern_operation tern_health_check = {
    .request = &grpc__health__v1__health_check_request__descriptor,
    .response = &grpc__health__v1__health_check_response__descriptor,
    .run = check,
};
