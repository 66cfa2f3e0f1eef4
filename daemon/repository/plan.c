#include "daemon/repository/plan.h"

#include <inttypes.h>
#include <stdio.h>

#include "api/log.h"
#include "daemon/repository/folder.h"

/* Replacing a folder takes two renames. A model outlives the gap between them. */
#define VANISHING_MS 2000
#define FIRST_PAUSE_MS 10

bool tern_plan_is_on_demand(const tern_model_settings *settings)
{
    return settings->load_on_demand || settings->idle_unload_ms;
}

static bool adopt_model(tern_repository *repository, const tern_found_model *found)
{
    const tern_scope *scope = repository->scope;
    tern_served_model *model = tern_served_models_find(&repository->models, found->name);

    if (!model) {
        model = tern_served_models_add(&repository->models, found->name);
        if (!model)
            return false;
        model->asleep = found->settings.load_on_demand && !scope->eager;
    }
    model->origin = tern_key_add_text((tern_key){0}, found->origin);
    model->found = found;
    model->asleep &= tern_plan_is_on_demand(&found->settings) || found->misconfigured;
    if (!model->controlled)
        model->withheld =
            !tern_names_have(scope->load, "*") && !tern_names_have(scope->load, model->name);
    return true;
}

bool tern_plan_adopt_catalog(tern_repository *repository)
{
    bool complete = true;

    for (int i = 0; i < repository->models.count; i++) {
        tern_served_model *model = repository->models.items[i];

        model->found = NULL;
        for (tern_served_version *version = model->versions; version; version = version->next)
            version->outdated = false;
        if (repository->catalog_is_first)
            tern_plan_forgive(model);
    }
    for (const tern_found_model *found = repository->catalog->models; found; found = found->next)
        complete &= adopt_model(repository, found);
    return complete;
}

uint64_t tern_plan_next_pause(uint64_t pause_ms, uint64_t longest_ms)
{
    const uint64_t longer_ms = pause_ms ? 4 * pause_ms : FIRST_PAUSE_MS;

    return longer_ms < longest_ms ? longer_ms : longest_ms;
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

    const bool may_retry = tern_is_shortage(version->failure.status) &&
                           version->retry_at_ms <= uv_now(repository->loop);
    const bool failed = version->failure.status != TERN_OK && !may_retry &&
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

        model->incomplete = chosen && !version;
        if (model->incomplete)
            return;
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

void tern_plan_retire_all(tern_repository *repository, tern_served_model *model)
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

static bool is_out_of_sight(const tern_catalog *catalog, const tern_served_model *model)
{
    for (const tern_note *source = catalog->unreadable; source; source = source->next) {
        if (tern_key_equal(tern_key_add_text((tern_key){0}, source->text), model->origin))
            return true;
    }
    return false;
}

static uint64_t retire_vanished(tern_repository *repository, tern_served_model *model)
{
    const uint64_t now_ms = uv_now(repository->loop);
    const bool delisted = !model->found && repository->catalog_is_first;

    if (!tern_served_model_latest(model) || (model->found && model->found->misconfigured) ||
        is_out_of_sight(repository->catalog, model))
        return UINT64_MAX;
    if (!model->vanished_ms)
        model->vanished_ms = now_ms;
    if (!delisted && now_ms < model->vanished_ms + VANISHING_MS)
        return model->vanished_ms + VANISHING_MS;
    tern_plan_retire_all(repository, model);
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
    tern_plan_retire_all(repository, model);
    return UINT64_MAX;
}

static uint64_t next_retry(const tern_repository *repository, const tern_served_model *model)
{
    const uint64_t now_ms = uv_now(repository->loop);
    uint64_t next_ms = model->incomplete ? now_ms + FIRST_PAUSE_MS : UINT64_MAX;

    for (const tern_served_version *version = model->versions; version; version = version->next) {
        if (version->retry_at_ms > now_ms && version->retry_at_ms < next_ms)
            next_ms = version->retry_at_ms;
    }
    return next_ms;
}

static uint64_t update_model(tern_repository *repository, tern_served_model *model)
{
    const bool has_versions = model->found && model->found->versions;

    for (tern_served_version *version = model->versions; version; version = version->next) {
        version->wanted = false;
        version->pending = false;
    }
    model->incomplete = false;
    report_model(model);
    if (repository->closing || model->asleep || model->withheld)
        tern_plan_retire_all(repository, model);
    if (repository->closing)
        return UINT64_MAX;
    if (!has_versions)
        return retire_vanished(repository, model);

    model->vanished_ms = 0;
    choose_versions(repository, model);
    move_labels(model);
    retire_replaced(repository, model);

    const uint64_t idle_ms = sleep_if_idle(repository, model);
    const uint64_t retry_ms = next_retry(repository, model);
    return idle_ms < retry_ms ? idle_ms : retry_ms;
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

static tern_served_version *loadable_version(const tern_served_model *model)
{
    tern_served_version *version = model->versions;

    while (version && (!version->pending || version->outdated))
        version = version->next;
    return version;
}

tern_served_version *tern_plan_load_after(tern_repository *repository, tern_served_model *model,
                                          const tern_found_version **found)
{
    const tern_served_models *models = &repository->models;
    tern_served_version *next = NULL;

    update_model(repository, model);
    for (int i = tern_served_models_place(models, model->name); !next && i < models->count; i++)
        next = loadable_version(models->items[i]);
    if (next)
        *found = found_version(next->model, next->number);
    return next;
}

tern_served_version *tern_plan_next_load(const tern_repository *repository,
                                         const tern_found_version **found)
{
    tern_served_version *next = NULL;

    for (int i = 0; i < repository->models.count; i++) {
        const tern_served_model *model = repository->models.items[i];
        tern_served_version *version = loadable_version(model);

        /* The model that was asked for last has someone waiting. */
        if (version && (!next || model->used_ms > next->model->used_ms))
            next = version;
    }
    if (next)
        *found = found_version(next->model, next->number);
    return next;
}
