#include "daemon/tasks/network.h"

#include "daemon/schedule/scheduler.h"
#include "daemon/tasks/clues.h"
#include "daemon/tasks/photo/photo.h"
#include "daemon/tasks/sound/sound.h"

static tern_status check_input(const tern_servable_signature *signature, int index,
                               const tern_type *type, tern_error *err)
{
    return tern_signature_check_input(signature->runs, index, type, err);
}

static tern_status describe(tern_region *region, tern_signature *runs, tern_queue *queue,
                            tern_servable_signature *out, tern_error *err)
{
    const int n_inputs = tern_signature_input_count(runs);
    const int n_outputs = tern_signature_output_count(runs);
    tern_binding *bindings =
        tern_region_alloc(region, (size_t)n_inputs + n_outputs, sizeof *bindings);
    const tern_labels *labels = tern_region_alloc(region, (size_t)n_outputs, sizeof *labels);

    if (!bindings || !labels)
        return tern_no_memory(err);
    for (int i = 0; i < n_inputs; i++)
        bindings[i] = *tern_signature_input(runs, i);
    for (int i = 0; i < n_outputs; i++)
        bindings[n_inputs + i] = *tern_signature_output(runs, i);
    *out = (tern_servable_signature){
        .name = tern_signature_name(runs),
        .n_inputs = n_inputs,
        .n_outputs = n_outputs,
        .inputs = bindings,
        .outputs = bindings + n_inputs,
        .labels = labels,
        .has_rows = tern_signature_rows(runs, NULL) != TERN_ROWS_NONE,
        .check_input = check_input,
        .runs = runs,
        .queue = queue,
    };
    return TERN_OK;
}

static tern_status describe_all(tern_loaded *loaded, tern_queued_network *added, tern_error *err)
{
    while (tern_network_signature(added->network, added->n_signatures))
        added->n_signatures++;
    added->signatures =
        tern_region_alloc(&loaded->region, (size_t)added->n_signatures, sizeof *added->signatures);
    if (!added->signatures)
        return tern_no_memory(err);
    for (int i = 0; i < added->n_signatures; i++)
        TERN_TRY(describe(&loaded->region, tern_network_signature(added->network, i), added->queue,
                          &added->signatures[i], err));
    return TERN_OK;
}

typedef struct {
    tern_region *region;
    tern_queued_network *network;
    const tern_file_observer *observer; /* The source's. */
} file_recorder;

/* The first is the network's own file. */
static tern_status record_file(void *user, const char *path, tern_error *err)
{
    const file_recorder *self = user;
    tern_queued_network *network = self->network;

    TERN_TRY(tern_file_announce(self->observer, path, err));
    if (network->path && strstr(path, TERN_WARM_UP_FILE))
        return TERN_OK;
    if (network->weight_files && strcmp(network->weight_files->path, path) == 0)
        return TERN_OK;

    const char *copy = tern_region_text(self->region, path, strlen(path));
    if (!copy)
        return tern_no_memory(err);
    if (!network->path) {
        network->path = copy;
        return TERN_OK;
    }

    tern_path_list *added = tern_region_alloc(self->region, 1, sizeof *added);
    if (!added)
        return tern_no_memory(err);
    *added = (tern_path_list){.path = copy, .next = network->weight_files};
    network->weight_files = added;
    return TERN_OK;
}

/* A NULL path means the source's bytes. */
static tern_status add_network(tern_loaded *loaded, const tern_model_source *source,
                               const char *path, tern_queued_network **out, tern_error *err)
{
    const tern_options *options = &loaded->settings.options;
    tern_queued_network *added = tern_region_alloc(&loaded->region, 1, sizeof *added);
    tern_queued_network **link = &loaded->networks;
    file_recorder recorder = {&loaded->region, added, source->observer};
    const tern_file_observer observer = {.before_read = record_file, .user = &recorder};

    if (!added)
        return tern_no_memory(err);
    while (*link)
        link = &(*link)->next;
    *link = added;
    *out = added;

    if (path)
        TERN_TRY(tern_network_load_observed(source->runtime, path, options, &observer,
                                            &added->network, err));
    else
        TERN_TRY(tern_network_load_memory(source->runtime, source->bytes, source->size, options,
                                          &added->network, err));
    added->queue = tern_queue_create(source->runtime, source->mailbox, &loaded->settings);
    return added->queue ? describe_all(loaded, added, err) : tern_no_memory(err);
}

tern_status tern_network_load_further(tern_loaded *loaded, const tern_model_source *source,
                                      const char *path, tern_queued_network **out, tern_error *err)
{
    return add_network(loaded, source, path, out, err);
}

tern_status tern_network_load_main(tern_loaded *loaded, const tern_model_source *source,
                                   tern_error *err)
{
    tern_servable *servable = &loaded->servable;
    tern_queued_network *added;

    if (source->why_no_file)
        return tern_fail(err, TERN_NOT_FOUND, "%s", source->why_no_file);
    TERN_TRY(add_network(loaded, source, source->file, &added, err));
    servable->format = tern_network_format(added->network);
    servable->backends = tern_network_options(added->network)->backends;
    servable->n_signatures = added->n_signatures;
    servable->signatures = added->signatures;
    servable->tasks |= 1u << TERN_TASK_TENSORS | 1u << TERN_TASK_PHOTOS;
    if (loaded->settings.batching &&
        tern_signature_rows(added->signatures[0].runs, NULL) == TERN_ROWS_INDEPENDENT)
        servable->max_batch_size = (int)loaded->settings.max_batch_size;
    TERN_TRY(tern_photo_prepare(&loaded->region, source, added, err));
    return tern_sound_prepare(loaded, source, err);
}

tern_status tern_network_want_one_output(tern_loaded *loaded,
                                         const tern_servable_signature *signature, int index,
                                         const bool **out, tern_error *err)
{
    *out = NULL;
    if (signature->n_outputs == 1)
        return TERN_OK;

    bool *wanted = tern_region_alloc(&loaded->region, (size_t)signature->n_outputs, sizeof *wanted);
    if (!wanted)
        return tern_no_memory(err);
    wanted[index] = true;
    *out = wanted;
    return TERN_OK;
}

void tern_network_submit(tern_request *request)
{
    const tern_servable *servable = request->servable;

    if (request->task == TERN_TASK_TENSORS) {
        /* Until a request is decoded, the default signature is the best guess. */
        const tern_servable_signature *signature =
            request->decode ? servable->signatures : request->signature;

        tern_scheduler_enqueue(request, signature->queue);
    } else if (request->task == TERN_TASK_PHOTOS) {
        tern_photo_submit(request);
    } else if (request->task == TERN_TASK_SOUND) {
        tern_sound_submit(request);
    } else {
        tern_scheduler_end(request, tern_fail(&request->error, TERN_INVALID,
                                              "model '%s' cannot do this task", servable->name));
    }
}

static bool suits(tern_clues *clues)
{
    (void)clues;
    return true;
}

const tern_kind tern_network_kind = {
    .suits = suits,
    .load = tern_network_load_main,
    .submit = tern_network_submit,
};
