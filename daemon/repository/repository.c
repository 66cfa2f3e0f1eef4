#include "daemon/repository/repository.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>

#include "api/log.h"
#include "daemon/repository/folder.h"
#include "daemon/repository/plan.h"
#include "daemon/repository/room.h"
#include "daemon/repository/waiters.h"
#include "runtime/base/numbers.h"

enum {
    /* Lets the files of one `cp -r` arrive together. */
    SETTLE_MS = 25,
    LONGEST_STEP_DELAY_MS = 100,
    /* Between attempts while a shortage lasts. */
    LONGEST_SCAN_PAUSE_MS = 1000,
    LONGEST_LOAD_PAUSE_MS = 120000,
};

static void step(tern_repository *repository);

static void on_timer(uv_timer_t *timer)
{
    step(timer->data);
}

void tern_repository_step(tern_repository *repository)
{
    uv_timer_start(&repository->timer, on_timer, 0, 0);
}

static void scan_within(tern_repository *repository, uint64_t delay_ms)
{
    const uint64_t time_ms = uv_now(repository->loop) + delay_ms;

    if (time_ms < repository->scan_at_ms) {
        repository->scan_at_ms = time_ms;
        tern_repository_step(repository);
    }
}

void tern_repository_rescan(tern_repository *repository)
{
    scan_within(repository, 0);
}

static void on_files_changed(void *user)
{
    scan_within(user, SETTLE_MS);
}

/* The allocator keeps what was freed unless it is told otherwise. */
static void return_memory(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* Scanning. */

static void scan(void *user)
{
    tern_repository *repository = user;
    tern_scope *scope = repository->scope;

    repository->scan_status = tern_catalog_scan(scope, scope->watch ? &repository->watch : NULL,
                                                &repository->scanned, &repository->scan_error);
}

static void adopt_catalog(tern_repository *repository, tern_catalog *catalog)
{
    tern_catalog *previous = repository->catalog;

    for (const tern_note *note = catalog->warnings; note; note = note->next) {
        if (!previous || !tern_notes_have(previous->warnings, note->text))
            tern_log(TERN_LOG_WARNING, "%s", note->text);
    }
    repository->catalog = catalog;
    repository->catalog_is_first = repository->scope_is_new;
    repository->scope_is_new = false;
    tern_watch_keep(&repository->watch, catalog->marks);
    if (!tern_plan_adopt_catalog(repository))
        repository->scan_status = tern_no_memory(&repository->scan_error);
    tern_catalog_destroy(previous);
}

static void retry_scan(tern_repository *repository)
{
    if (!repository->scan_pause_ms)
        tern_log(TERN_LOG_ERROR, "cannot look for models just now: %s",
                 repository->scan_error.text);
    tern_waiters_fail_loads(repository, repository->scan_status, &repository->scan_error);
    repository->scan_pause_ms =
        tern_plan_next_pause(repository->scan_pause_ms, LONGEST_SCAN_PAUSE_MS);
    scan_within(repository, repository->scan_pause_ms);
}

static void on_scanned(void *user)
{
    tern_repository *repository = user;

    if (repository->scan_status == TERN_OK)
        adopt_catalog(repository, repository->scanned);
    if (repository->scan_status == TERN_OK) {
        repository->scans_done = repository->scans_begun;
        repository->scan_pause_ms = 0;
    } else {
        retry_scan(repository);
    }
    if (repository->scope->poll_ms)
        scan_within(repository, (uint64_t)repository->scope->poll_ms);
    step(repository);
}

static void start_scan(tern_repository *repository)
{
    if (repository->next_scope) {
        tern_scope_destroy(repository->scope);
        repository->scope = repository->next_scope;
        repository->next_scope = NULL;
        repository->scope_is_new = true;
    }
    repository->scan_at_ms = UINT64_MAX;
    repository->scans_begun++;
    repository->may_scan_first = false;
    tern_loader_run(&repository->loader, scan, on_scanned);
}

/* Unloading. */

static void queue_unload(tern_repository *repository, tern_instance *instance)
{
    instance->next_to_unload = repository->to_unload;
    repository->to_unload = instance;
    tern_repository_step(repository);
}

void tern_repository_release(tern_repository *repository, tern_instance *instance)
{
    if (--instance->references == 0)
        queue_unload(repository, instance);
}

static void unload(void *user)
{
    const tern_repository *repository = user;

    for (tern_instance *each = repository->unloading; each; each = each->next_to_unload)
        tern_instance_unload(each);
    return_memory();
}

static void retry_those_that_lacked_room(const tern_repository *repository)
{
    for (int i = 0; i < repository->models.count; i++) {
        tern_served_version *version = repository->models.items[i]->versions;

        for (; version; version = version->next) {
            if (version->lacked_room)
                version->failed_identity = (tern_key){0};
        }
    }
}

static void on_unloaded(void *user)
{
    tern_repository *repository = user;
    bool made_room = false;

    while (repository->unloading) {
        tern_instance *instance = repository->unloading;
        tern_served_version *version = instance->version;

        repository->unloading = instance->next_to_unload;
        version->draining--;
        made_room |= instance->went_live;
        if (instance->went_live && !version->live && !repository->closing)
            tern_log(TERN_LOG_INFO, "model '%s' version %" PRId64 " is unloaded",
                     version->model->name, version->number);
        tern_instance_destroy(instance);
    }
    if (made_room)
        retry_those_that_lacked_room(repository);
    step(repository);
}

static void start_unload(tern_repository *repository)
{
    repository->unloading = repository->to_unload;
    repository->to_unload = NULL;
    tern_loader_run(&repository->loader, unload, on_unloaded);
}

/* Loading. */

/* Returns whether the files are known to be as the scan found them. */
static bool check_files(tern_load_job *job)
{
    tern_key stamp;
    const tern_status status = tern_found_version_stamp(job->order.version, &stamp, &job->error);

    if (status != TERN_OK)
        job->status = status;
    else
        job->files_changed = !tern_key_equal(stamp, job->order.version->stamp);
    return status == TERN_OK && !job->files_changed;
}

/* Files that change meanwhile may have given half of one version and half of another. */
static void load(void *user)
{
    tern_load_job *job = &((tern_repository *)user)->load;
    const int64_t start_ns = tern_now_ns();

    if (!check_files(job))
        return;
    job->status = tern_instance_load(&job->order, &job->instance, &job->error);
    check_files(job);
    job->duration_ns = tern_now_ns() - start_ns;
    return_memory();
}

static void log_loaded(const tern_instance *instance, int64_t duration_ns)
{
    const tern_servable *servable = &instance->servable;
    const char *why = "batching is off";
    const tern_rows rows = tern_signature_rows(tern_network_signature(servable->network, 0), &why);

    if (rows == TERN_ROWS_INDEPENDENT)
        why = servable->max_batch_size ? "" : "batching is off";
    tern_log(TERN_LOG_INFO,
             "model '%s' version %" PRId64 " is serving: loaded in %.0f ms, %.1f MiB, %s%s",
             servable->name, servable->version, (double)duration_ns / 1e6,
             (double)tern_instance_bytes(instance) / (1 << 20),
             servable->max_batch_size ? "batched" : "not batched: ", why);
}

static void go_live(tern_repository *repository, tern_served_version *version,
                    tern_instance *instance)
{
    tern_plan_retire(repository, version);
    tern_failure_set(&version->failure, TERN_OK, NULL);
    instance->references = 1;
    instance->went_live = true;
    version->live = instance;
    version->lacked_room = false;
    version->retry_pause_ms = 0;
    version->model->used_ms = uv_now(repository->loop);
    repository->loads++;
    log_loaded(instance, repository->load.duration_ns);
}

static void fail_load(tern_repository *repository, tern_served_version *version, bool lacked_room)
{
    const tern_load_job *job = &repository->load;

    repository->failed_loads++;
    version->lacked_room = lacked_room;
    if (tern_is_shortage(job->status)) {
        version->retry_pause_ms =
            tern_plan_next_pause(version->retry_pause_ms, LONGEST_LOAD_PAUSE_MS);
        version->retry_at_ms = uv_now(repository->loop) + version->retry_pause_ms;
    }
    tern_plan_fail(version, job->order.version, job->status, job->error.text);
}

static void start_load(tern_repository *repository, tern_served_version *version,
                       const tern_found_version *found);

/* With nothing else to attend to, the next load follows at once, and many share a step. */
static bool load_next(tern_repository *repository, tern_served_model *model)
{
    uv_timer_t *timer = &repository->timer;
    const tern_found_version *found;

    if (repository->closing || repository->scan_at_ms <= uv_now(repository->loop) ||
        tern_waiters_name_a_model(repository))
        return false;

    tern_served_version *version = tern_plan_load_after(repository, model, &found);
    if (!version)
        return false;
    if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_due_in(timer) > LONGEST_STEP_DELAY_MS)
        uv_timer_start(timer, on_timer, LONGEST_STEP_DELAY_MS, 0);
    start_load(repository, version, found);
    return true;
}

static void on_loaded(void *user)
{
    tern_repository *repository = user;
    tern_load_job *job = &repository->load;
    tern_served_version *version = job->version;
    tern_instance *instance = job->instance;

    tern_watch_catch_up(&repository->watch);
    if (instance)
        instance->version = version;
    if (job->files_changed || tern_plan_is_being_written(repository, job->order.version)) {
        version->outdated = true;
        scan_within(repository, SETTLE_MS);
    } else if (job->status != TERN_OK) {
        fail_load(repository, version, job->status == TERN_NO_MEMORY);
    } else if (version->wanted) {
        job->status =
            tern_make_room(repository, version, tern_instance_bytes(instance), &job->error);
        if (job->status == TERN_OK)
            go_live(repository, version, instance);
        else
            fail_load(repository, version, true);
    }
    if (instance && !instance->went_live) {
        version->draining++;
        queue_unload(repository, instance);
    }
    job->version = NULL;
    if (!load_next(repository, version->model))
        step(repository);
}

static void start_load(tern_repository *repository, tern_served_version *version,
                       const tern_found_version *found)
{
    const tern_served_version *latest = tern_served_model_latest(version->model);
    tern_load_job *job = &repository->load;

    *job = (tern_load_job){
        .order = {.runtime = repository->runtime,
                  .mailbox = repository->mailbox,
                  .model = version->model->found,
                  .version = found,
                  .lenient = !latest || !latest->live->proven},
    };
    job->status = tern_make_room(repository, version, found->bytes, &job->error);
    if (job->status != TERN_OK) {
        fail_load(repository, version, true);
        tern_repository_step(repository);
    } else if (repository->to_unload) {
        start_unload(repository);
    } else {
        job->version = version;
        repository->may_scan_first = true;
        tern_loader_run(&repository->loader, load, on_loaded);
    }
}

/* Scans and loads take turns, so that neither a busy folder nor a long list starves the other. */
static void start_job(tern_repository *repository)
{
    const bool scan_is_due = repository->scan_at_ms <= uv_now(repository->loop);
    const tern_found_version *found = NULL;
    tern_served_version *version = tern_plan_next_load(repository, &found);

    if (repository->to_unload)
        start_unload(repository);
    else if (repository->closing)
        return;
    else if (scan_is_due && (!version || repository->may_scan_first))
        start_scan(repository);
    else if (version)
        start_load(repository, version, found);
}

static void finish_closing(tern_repository *repository)
{
    tern_loader_close(&repository->loader);
    tern_watch_close(&repository->watch);
    uv_close((uv_handle_t *)&repository->timer, NULL);
    tern_catalog_destroy(repository->catalog);
    tern_scope_destroy(repository->scope);
    tern_scope_destroy(repository->next_scope);
    free(repository->models.items);
    repository->closed(repository->user);
}

static void step(tern_repository *repository)
{
    const uint64_t now_ms = uv_now(repository->loop);

    uv_timer_stop(&repository->timer);
    tern_waiters_act(repository);
    uint64_t due_ms = tern_plan_update(repository);
    tern_waiters_answer(repository);
    if (!repository->loader.busy)
        start_job(repository);
    if (repository->closing && !repository->loader.busy && repository->models.count == 0) {
        finish_closing(repository);
        return;
    }
    repository->changed(repository->user);

    /* A busy loader steps again when it is done. */
    if (!repository->loader.busy && !repository->closing && repository->scan_at_ms < due_ms)
        due_ms = repository->scan_at_ms;
    if (due_ms != UINT64_MAX && !uv_is_active((uv_handle_t *)&repository->timer))
        uv_timer_start(&repository->timer, on_timer, due_ms > now_ms ? due_ms - now_ms : 0, 0);
}

void tern_repository_set_scope(tern_repository *repository, tern_scope *scope)
{
    tern_scope_destroy(repository->next_scope);
    repository->next_scope = scope;
    tern_repository_rescan(repository);
}

const tern_scope *tern_repository_scope(const tern_repository *repository)
{
    return repository->next_scope ? repository->next_scope : repository->scope;
}

tern_status tern_repository_init(tern_repository *repository, tern_error *err)
{
    TERN_TRY(tern_loader_init(&repository->loader, repository->loop, repository, err));
    tern_watch_init(&repository->watch, repository->loop, on_files_changed, repository);
    uv_timer_init(repository->loop, &repository->timer);
    repository->timer.data = repository;
    repository->scan_at_ms = UINT64_MAX;
    return TERN_OK;
}

void tern_repository_close(tern_repository *repository, void (*closed)(void *user))
{
    repository->closing = true;
    repository->closed = closed;
    tern_waiters_dismiss(repository);
}
