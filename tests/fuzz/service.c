#include "tests/fuzz/service.h"

#include <string.h>

#include "tests/fuzz/target.h"

enum {
    MAX_WAITING = 4096
};

struct tern_service {
    tern_runtime *runtime;
    tern_servable servable;
    int references;
    int n_waiting;
    struct {
        tern_request *request; /* Or a call of model control. */
        tern_service_done done;
        void *user;
    } waiting[MAX_WAITING];
};

static const char model[] = "ir_version: 10 opset_import { version: 21 } graph {"
                            "input { name: 'x' type { tensor_type { elem_type: FLOAT"
                            " shape { dim { dim_param: 'n' } dim { dim_value: 2 } } } } }"
                            "node { op_type: 'Neg' input: 'x' output: 'y' }"
                            "output { name: 'y' } }";

tern_service *fuzz_service(void)
{
    static tern_service service = {.servable = {.name = "m", .version = 1}};
    tern_options options;

    if (service.runtime)
        return &service;
    tern_options_init(&options);
    options.threads = 1;
    options.max_tensor_bytes = 64 << 10;
    fuzz_require(tern_runtime_create(&options, &service.runtime, NULL) == TERN_OK &&
                     tern_network_load_memory(service.runtime, model, strlen(model), NULL,
                                              &service.servable.network, NULL) == TERN_OK,
                 "the model loads");
    return &service;
}

static tern_status answer(tern_request *request)
{
    TERN_TRY(request->status);
    if (request->decode)
        TERN_TRY(request->decode(request, &request->error));
    TERN_TRY(tern_run(request->signature, request->inputs, request->outputs, &request->error));
    return request->encode ? request->encode(request, &request->error) : TERN_OK;
}

void fuzz_service_work(tern_service *service)
{
    static const tern_error denial = {"model control is off"};

    for (int i = 0; i < service->n_waiting; i++) {
        tern_request *request = service->waiting[i].request;

        if (request) {
            request->status = answer(request);
            request->finish(request);
        } else {
            service->waiting[i].done(service->waiting[i].user, TERN_DENIED, &denial);
        }
    }
    service->n_waiting = 0;
}

bool fuzz_service_is_idle(const tern_service *service)
{
    return service->references == 0;
}

static void defer(tern_service *service, tern_request *request, tern_service_done done, void *user)
{
    const int index = service->n_waiting++;

    fuzz_require(index < MAX_WAITING, "the requests of one connection are bounded");
    service->waiting[index].request = request;
    service->waiting[index].done = done;
    service->waiting[index].user = user;
}

tern_status tern_service_find(tern_service *service, const tern_model_spec *spec,
                              tern_servable **out, tern_error *err)
{
    if (strcmp(spec->name, service->servable.name) != 0)
        return tern_fail(err, TERN_NOT_FOUND, "there is no model '%s'", spec->name);
    service->references++;
    *out = &service->servable;
    return TERN_OK;
}

void tern_service_release(tern_service *service, tern_servable *servable)
{
    service->references -= servable != NULL;
}

void tern_service_submit(tern_service *service, tern_request *request)
{
    request->status = TERN_OK;
    defer(service, request, NULL, NULL);
}

void tern_service_cancel(tern_service *service, tern_request *request)
{
    (void)service;
    request->status = tern_fail(&request->error, TERN_CANCELLED, "the client has gone");
}

void tern_service_visit(tern_service *service, const char *name,
                        void (*visit)(void *user, const tern_version_info *info), void *user)
{
    const tern_version_info info = {
        .name = service->servable.name,
        .version = service->servable.version,
        .state = TERN_VERSION_AVAILABLE,
        .reason = "",
        .servable = &service->servable,
    };

    if (!name || strcmp(name, info.name) == 0)
        visit(user, &info);
}

/* The rest have no use for most of their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

bool tern_service_wake(tern_service *service, const char *name, tern_service_done done, void *user)
{
    return false;
}

void tern_service_count_refusal(tern_service *service, tern_servable *servable,
                                tern_protocol protocol, tern_status status)
{
}

bool tern_service_is_ready(const tern_service *service)
{
    return true;
}

void tern_service_load(tern_service *service, const char *name, tern_service_done done, void *user)
{
    defer(service, NULL, done, user);
}

void tern_service_unload(tern_service *service, const char *name, tern_service_done done,
                         void *user)
{
    defer(service, NULL, done, user);
}

void tern_service_reload(tern_service *service, int count, const tern_model_listing *models,
                         tern_service_done done, void *user)
{
    defer(service, NULL, done, user);
}

tern_status tern_service_check_room(tern_servable *servable, tern_error *err)
{
    return TERN_OK;
}
