#include "daemon/repository/outcome.h"

#include <inttypes.h>

#include "api/log.h"
#include "daemon/repository/folder.h"
#include "daemon/repository/room.h"

enum {
    /* Between attempts while a shortage lasts. */
    LONGEST_PAUSE_MS = 120000,
    /* For a writer whose end inotify does not tell of. */
    WRITER_PAUSE_MS = 1000,
    /* After that, a change to some of the files is taken to be all that is coming. */
    REST_OF_OVERWRITE_MS = 1500,
};

static void log_loaded(const tern_instance *instance, int64_t duration_ns)
{
    const tern_servable *servable = &instance->loaded.servable;
    const char *why =
        servable->max_batch_size ? "" : tern_loaded_why_not_batched(&instance->loaded);

    tern_log(TERN_LOG_INFO,
             "model '%s' version %" PRId64 " is serving: loaded in %.0f ms, %.1f MiB, %s%s",
             servable->name, servable->version, (double)duration_ns / 1e6,
             (double)tern_instance_bytes(instance) / (1 << 20),
             servable->max_batch_size ? "batched" : "not batched: ", why);
}

static void go_live(const tern_situation *now, const tern_load *load)
{
    tern_served_version *version = load->version;

    tern_served_version_retire(now->models, version);
    tern_failure_set(&version->failure, TERN_OK, NULL);
    load->instance->went_live = true;
    version->live = load->instance;
    version->live_files = tern_file_set_retain(version->files);
    version->n_answers = load->trial.n_answers;
    version->lacked_room = false;
    version->retry_pause_ms = 0;
    version->model->used_ms = now->time_ms;
    log_loaded(load->instance, load->duration_ns);
}

static void fail(const tern_situation *now, tern_served_version *version,
                 const tern_found_version *found, tern_status status, const tern_error *err)
{
    if (tern_is_shortage(status)) {
        version->retry_pause_ms = tern_policy_next_pause(version->retry_pause_ms, LONGEST_PAUSE_MS);
        version->retry_at_ms = now->time_ms + version->retry_pause_ms;
    }
    tern_policy_fail(version, found, status, err->text);
}

void tern_load_refuse(const tern_situation *now, tern_served_version *version,
                      const tern_found_version *found, tern_status status, const tern_error *err)
{
    version->lacked_room = true;
    fail(now, version, found, status, err);
}

static void await_writer(const tern_situation *now, tern_served_version *version, const char *path)
{
    if (!version->has_logged_writer)
        tern_log(TERN_LOG_INFO, "model '%s' version %" PRId64 " waits while %s is being written",
                 version->model->name, version->number, path);
    version->has_logged_writer = true;
    version->awaits_writer = true;
    version->retry_at_ms = now->time_ms + WRITER_PAUSE_MS;
}

static void await_rest(const tern_situation *now, tern_served_version *version, tern_key change)
{
    if (!tern_key_equal(change, version->partial_change))
        version->rest_due_ms = now->time_ms + REST_OF_OVERWRITE_MS;
    version->partial_change = change;
    version->awaits_writer = true;
    version->retry_at_ms = version->rest_due_ms;
}

/* Answers that replace those that it matched may be the first files of an overwrite. */
static void judge_serving(tern_served_version *version, const tern_trial *trial)
{
    if (!version->live || !trial->serving_fails_alike || version->standing == TERN_REFUTED)
        return;
    version->standing = trial->n_answers > version->n_answers ? TERN_REFUTED : TERN_DOUBTED;
}

static tern_load_outcome decide(const tern_situation *now, tern_load *load)
{
    tern_served_version *version = load->version;

    if (load->being_written) {
        await_writer(now, version, load->being_written);
        return TERN_LOAD_DROPPED;
    }
    if (!tern_key_equal(load->partial_change, (tern_key){0})) {
        await_rest(now, version, load->partial_change);
        return TERN_LOAD_DROPPED;
    }
    version->awaits_writer = false;
    version->has_logged_writer = false;
    version->outdated = load->files_changed;
    if (load->files_changed)
        return TERN_LOAD_DROPPED;
    /* A call to load, or SIGHUP, came during an attempt that nobody had asked for: try again. */
    if (load->status != TERN_OK && version->is_asked_for && !load->is_asked_for)
        return TERN_LOAD_DROPPED;
    if (load->status != TERN_OK) {
        judge_serving(version, &load->trial);
        version->lacked_room = load->status == TERN_NO_MEMORY;
        fail(now, version, load->order.version, load->status, &load->error);
        return TERN_LOAD_FAILED;
    }
    if (!version->pending)
        return TERN_LOAD_DROPPED;

    const tern_status status = tern_make_room(now->models, now->scope->max_memory_bytes, version,
                                              tern_instance_bytes(load->instance), &load->error);
    if (status != TERN_OK) {
        tern_load_refuse(now, version, load->order.version, status, &load->error);
        return TERN_LOAD_FAILED;
    }
    go_live(now, load);
    return TERN_LOAD_LIVE;
}

tern_load_outcome tern_load_settle(const tern_situation *now, tern_load *load)
{
    if (load->instance)
        load->instance->references = 1;

    const tern_load_outcome outcome = decide(now, load);
    if (load->instance && outcome != TERN_LOAD_LIVE) {
        load->version->draining++;
        tern_served_instance_release(now->models, load->instance);
    }
    return outcome;
}
