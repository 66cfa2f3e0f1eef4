#include "daemon/repository/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/log.h"

/* Replacing a folder takes two renames. A model outlives the gap between them. */
#define VANISHING_MS 2000

static bool is_on_demand(const tern_model_settings *settings)
{
    return settings->load_on_demand || settings->idle_unload_ms;
}

static void adopt_model(tern_repository *repository, const tern_found_model *found)
{
    const tern_scope *scope = repository->scope;
    tern_served_model *model = tern_served_models_find(&repository->models, found->name);
    char *origin = strdup(found->origin);

    if (!model && origin) {
        model = tern_served_models_add(&repository->models, found->name);
        if (model)
            model->asleep = found->settings.load_on_demand && !scope->eager;
    }
    if (!model || !origin) {
        tern_log(TERN_LOG_ERROR, "model '%s': out of memory", found->name);
        free(origin);
        return;
    }
    free(model->origin);
    model->origin = origin;
    model->found = found;
    model->asleep &= is_on_demand(&found->settings) || found->misconfigured;
    if (!model->controlled)
        model->withheld =
            !tern_names_have(scope->load, "*") && !tern_names_have(scope->load, model->name);
}

void tern_plan_adopt_catalog(tern_repository *repository)
{
    for (int i = 0; i < repository->models.count; i++) {
        tern_served_model *model = repository->models.items[i];

        model->found = NULL;
        for (tern_served_version *version = model->versions; version; version = version->next)
            version->outdated = false;
        if (repository->catalog_is_first)
            tern_plan_forgive(model);
    }
    for (const tern_found_model *found = repository->catalog->models; found; found = found->next)
        adopt_model(repository, found);
}

void tern_plan_forgive(tern_served_model *model)
{
    for (tern_served_version *version = model->versions; version; version = version->next)
        tern_failure_set(&version->failure, TERN_OK, NULL);
}

void tern_plan_fail(tern_served_version *version, const tern_found_version *found,
                    tern_status status, const char *reason)
{
    const tern_served_model *model = version->model;

    version->failed_identity = found->identity;
    if (tern_failure_set(&version->failure, status, reason))
        tern_log(found->problem ? TERN_LOG_WARNING : TERN_LOG_ERROR,
                 "model '%s' version %" PRId64 ": %s%s", model->name, version->number, reason,
                 tern_served_model_latest(model) ? "; what was loaded goes on serving" : "");
}

void tern_plan_retire(tern_repository *repository, tern_served_version *version)
{
    tern_instance *instance = version->live;

    if (!instance)
        return;
    version->live = NULL;
    version->draining++;
    tern_repository_release(repository, instance);
}

static const tern_found_version *found_version(const tern_served_model *model, int64_t number)
{
    const tern_found_version *found = model->found ? model->found->versions : NULL;

    while (found && found->number != number)
        found = found->next;
    return found;
}

static bool is_labelled(const tern_version_labels *labels, int64_t number)
{
    for (int i = 0; i < labels->count; i++) {
        if (labels->items[i].version == number)
            return true;
    }
    return false;
}

bool tern_plan_is_being_written(const tern_repository *repository, const tern_found_version *found)
{
    return tern_watch_is_writing(&repository->watch, found->descriptors[0], found->prefix) ||
           tern_watch_is_writing(&repository->watch, found->descriptors[1], NULL);
}

/* Wants the version if it serves or might. */
static void consider(const tern_repository *repository, tern_served_version *version,
                     const tern_found_version *found)
{
    const bool current = version->live && tern_key_equal(version->live->identity, found->identity);

    if (found->problem)
        tern_plan_fail(version, found, TERN_NOT_FOUND, found->problem);
    else if (current)
        tern_failure_set(&version->failure, TERN_OK, NULL);

    const bool failed = version->failure.status != TERN_OK &&
                        tern_key_equal(version->failed_identity, found->identity);
    version->pending = !current && !failed && !tern_plan_is_being_written(repository, found);
    version->wanted = version->live || version->pending;
}

/* A broken version does not count towards "latest", so the one before it serves. */
static void choose_versions(const tern_repository *repository, tern_served_model *model)
{
    const tern_model_settings *settings = &model->found->settings;
    const tern_version_policy *policy = &settings->versions;
    int64_t room = policy->n_listed || !policy->latest ? INT64_MAX : policy->latest;

    for (const tern_found_version *found = model->found->versions; found; found = found->next) {
        const bool by_policy = room > 0 && tern_version_policy_allows(policy, found->number);
        const bool chosen = by_policy || is_labelled(&settings->version_labels, found->number);
        tern_served_version *version = chosen ? tern_served_version_get(model, found->number)
                                              : tern_served_version_find(model, found->number);

        if (!version)
            continue;
        if (!chosen)
            tern_failure_set(&version->failure, TERN_OK, NULL);
        else if (!model->asleep && !model->withheld)
            consider(repository, version, found);
        room -= by_policy && (version->wanted || model->asleep || model->withheld);
    }
}

static void report_model(tern_served_model *model)
{
    const tern_found_model *found = model->found;
    const char *problem = found && !model->withheld ? found->problem : NULL;
    const tern_version_policy *policy = found ? &found->settings.versions : NULL;
    char missing[80];

    for (int i = 0; policy && !problem && !model->withheld && i < policy->n_listed; i++) {
        if (!found_version(model, policy->listed[i])) {
            snprintf(missing, sizeof missing, "version %" PRId64 " is asked for, but has no folder",
                     policy->listed[i]);
            problem = missing;
        }
    }
    if (!problem)
        tern_failure_set(&model->failure, TERN_OK, NULL);
    else if (tern_failure_set(&model->failure, found->misconfigured ? TERN_INVALID : TERN_NOT_FOUND,
                              problem))
        tern_log(found->misconfigured ? TERN_LOG_ERROR : TERN_LOG_WARNING, "model '%s': %s",
                 model->name, problem);
}

static bool is_live(const tern_served_model *model, int64_t number)
{
    const tern_served_version *version = tern_served_version_find(model, number);

    return version && version->live;
}

/* A label moves only once its new version serves. */
static void move_labels(tern_served_model *model)
{
    tern_version_labels labels = model->found->settings.version_labels;

    for (int i = 0; i < labels.count; i++) {
        int64_t before;

        if (!is_live(model, labels.items[i].version) &&
            tern_version_labels_find(&model->labels, labels.items[i].label, &before) &&
            is_live(model, before))
            labels.items[i].version = before;
    }
    model->labels = labels;
}

static void retire_all(tern_repository *repository, tern_served_model *model)
{
    for (tern_served_version *version = model->versions; version; version = version->next) {
        version->wanted = false;
        version->pending = false;
        tern_plan_retire(repository, version);
    }
}

/* Old versions go only when those that replace them serve. */
static void retire_replaced(tern_repository *repository, tern_served_model *model)
{
    bool replaced = false;

    for (const tern_served_version *version = model->versions; version; version = version->next)
        replaced |= version->wanted && version->live &&
                    tern_version_policy_allows(&model->found->settings.versions, version->number);
    if (!replaced || tern_served_model_is_pending(model))
        return;
    for (tern_served_version *version = model->versions; version; version = version->next) {
        if (!version->wanted && !is_labelled(&model->labels, version->number))
            tern_plan_retire(repository, version);
    }
}

static uint64_t retire_vanished(tern_repository *repository, tern_served_model *model)
{
    const uint64_t now_ms = uv_now(repository->loop);
    const bool delisted = !model->found && repository->catalog_is_first;

    if (!tern_served_model_latest(model) || (model->found && model->found->misconfigured) ||
        tern_notes_have(repository->catalog->unreadable, model->origin))
        return UINT64_MAX;
    if (!model->vanished_ms)
        model->vanished_ms = now_ms;
    if (!delisted && now_ms < model->vanished_ms + VANISHING_MS)
        return model->vanished_ms + VANISHING_MS;
    retire_all(repository, model);
    return UINT64_MAX;
}

static uint64_t sleep_if_idle(tern_repository *repository, tern_served_model *model)
{
    const uint64_t idle_ms = (uint64_t)model->found->settings.idle_unload_ms;
    const uint64_t now_ms = uv_now(repository->loop);

    if (!idle_ms || !tern_served_model_latest(model) || tern_served_model_is_pending(model))
        return UINT64_MAX;
    if (now_ms < model->used_ms + idle_ms)
        return model->used_ms + idle_ms;
    for (const tern_served_version *version = model->versions; version; version = version->next) {
        if (version->live && version->live->references > 1)
            return now_ms + idle_ms;
    }
    model->asleep = true;
    retire_all(repository, model);
    return UINT64_MAX;
}

static uint64_t update_model(tern_repository *repository, tern_served_model *model)
{
    const bool has_versions = model->found && model->found->versions;

    for (tern_served_version *version = model->versions; version; version = version->next) {
        version->wanted = false;
        version->pending = false;
    }
    report_model(model);
    if (repository->closing || model->asleep || model->withheld)
        retire_all(repository, model);
    if (repository->closing)
        return UINT64_MAX;
    if (!has_versions)
        return retire_vanished(repository, model);

    model->vanished_ms = 0;
    choose_versions(repository, model);
    move_labels(model);
    retire_replaced(repository, model);
    return sleep_if_idle(repository, model);
}

static void forget_gone_versions(const tern_repository *repository, tern_served_model *model)
{
    for (tern_served_version *next = model->versions; next;) {
        tern_served_version *version = next;

        next = version->next;
        if (!version->live && !version->draining && version != repository->load.version &&
            (repository->closing || !found_version(model, version->number)))
            tern_served_version_remove(version);
    }
}

uint64_t tern_plan_update(tern_repository *repository)
{
    uint64_t next_ms = UINT64_MAX;

    for (int i = repository->models.count - 1; i >= 0; i--) {
        tern_served_model *model = repository->models.items[i];
        const uint64_t due_ms = update_model(repository, model);

        next_ms = due_ms < next_ms ? due_ms : next_ms;
        forget_gone_versions(repository, model);
        if (!model->versions && (!model->found || repository->closing))
            tern_served_models_remove(&repository->models, i);
    }
    return next_ms;
}

tern_served_version *tern_plan_next_load(const tern_repository *repository,
                                         const tern_found_version **found)
{
    tern_served_version *next = NULL;

    for (int i = 0; i < repository->models.count; i++) {
        const tern_served_model *model = repository->models.items[i];
        tern_served_version *version = model->versions;

        while (version && (!version->pending || version->outdated))
            version = version->next;
        /* The model that was asked for last has someone waiting. */
        if (version && (!next || model->used_ms > next->model->used_ms))
            next = version;
    }
    if (next)
        *found = found_version(next->model, next->number);
    return next;
}

static bool may_be_put_to_sleep(const tern_served_model *model)
{
    return model->found && model->found->versions && is_on_demand(&model->found->settings);
}

/* What stays loaded beside `version`: those that it replaces are about to go. */
static int64_t bytes_beside(const tern_repository *repository, const tern_served_version *version,
                            bool with_on_demand)
{
    int64_t bytes = 0;

    for (int i = 0; i < repository->models.count; i++) {
        const tern_served_model *model = repository->models.items[i];
        const bool own = model == version->model;

        if (!own && !with_on_demand && may_be_put_to_sleep(model))
            continue;
        for (const tern_served_version *other = model->versions; other; other = other->next) {
            if (other->live && other != version && (!own || other->wanted))
                bytes += tern_instance_bytes(other->live);
        }
    }
    return bytes;
}

static tern_served_model *longest_unused(const tern_repository *repository,
                                         const tern_served_model *except)
{
    tern_served_model *oldest = NULL;

    for (int i = 0; i < repository->models.count; i++) {
        tern_served_model *model = repository->models.items[i];

        if (model != except && may_be_put_to_sleep(model) && tern_served_model_latest(model) &&
            (!oldest || model->used_ms < oldest->used_ms))
            oldest = model;
    }
    return oldest;
}

tern_status tern_plan_make_room(tern_repository *repository, const tern_served_version *version,
                                int64_t bytes, tern_error *err)
{
    const int64_t budget = repository->scope->max_memory_bytes;

    if (!budget)
        return TERN_OK;

    const int64_t held = bytes_beside(repository, version, false);
    if (bytes > budget - held)
        return tern_fail(err, TERN_LIMIT,
                         "it needs %" PRId64 " bytes, other models hold %" PRId64
                         ", and max-memory-bytes is %" PRId64,
                         bytes, held, budget);
    while (bytes > budget - bytes_beside(repository, version, true)) {
        tern_served_model *sleeper = longest_unused(repository, version->model);

        if (!sleeper)
            break;
        sleeper->asleep = true;
        retire_all(repository, sleeper);
    }
    return TERN_OK;
}
