#include "daemon/repository/waiters.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/repository/plan.h"

typedef struct tern_waiter {
    tern_wait wait;
    uint64_t scan; /* The scan that it needs done. */
    bool acted;
    tern_status status; /* A failure ends the wait. */
    tern_error error;
    tern_service_done done;
    void *user;
    struct tern_waiter *next;
    char name[];
} waiter;

static waiter *add(tern_repository *repository, const char *name, tern_service_done done,
                   void *user)
{
    waiter *added = calloc(1, sizeof *added + strlen(name) + 1);
    waiter **link = &repository->waiters;
    tern_error err;

    if (!added) {
        done(user, tern_no_memory(&err), &err);
        return NULL;
    }
    memcpy(added->name, name, strlen(name) + 1);
    added->done = done;
    added->user = user;
    while (*link)
        link = &(*link)->next;
    *link = added;
    tern_repository_step(repository);
    return added;
}

void tern_waiters_add(tern_repository *repository, tern_wait wait, const char *name,
                      tern_service_done done, void *user)
{
    waiter *added = add(repository, name ? name : "", done, user);

    if (!added)
        return;
    added->wait = wait;
    added->scan = 1;
    if (wait == TERN_WAIT_LOAD || wait == TERN_WAIT_ALL) {
        added->scan = repository->scans_begun + 1;
        tern_repository_rescan(repository);
    }
}

void tern_waiters_refuse(tern_repository *repository, tern_status status, const tern_error *err,
                         tern_service_done done, void *user)
{
    waiter *added = add(repository, "", done, user);

    if (added) {
        added->status = status;
        added->error = *err;
    }
}

void tern_waiters_fail_loads(tern_repository *repository, tern_status status, const tern_error *err)
{
    for (waiter *each = repository->waiters; each; each = each->next) {
        if (each->wait == TERN_WAIT_LOAD && each->status == TERN_OK && !each->acted &&
            each->scan <= repository->scans_begun)
            each->status = tern_fail(&each->error, status, "%s", err->text);
    }
}

bool tern_waiters_name_a_model(const tern_repository *repository)
{
    for (const waiter *each = repository->waiters; each; each = each->next) {
        if (*each->name)
            return true;
    }
    return false;
}

static void act(tern_repository *repository, waiter *each)
{
    tern_served_model *model = tern_served_models_find(&repository->models, each->name);

    each->acted = true;
    if (!model || each->wait == TERN_WAIT_ALL)
        return;
    model->used_ms = uv_now(repository->loop);
    model->asleep &= each->wait == TERN_WAIT_UNLOAD;
    if (each->wait != TERN_WAIT_WAKE) {
        model->controlled = true;
        model->withheld = each->wait == TERN_WAIT_UNLOAD;
        tern_plan_forgive(model);
    }
}

void tern_waiters_act(tern_repository *repository)
{
    for (waiter *each = repository->waiters; each; each = each->next) {
        if (!each->acted && each->status == TERN_OK && each->scan <= repository->scans_done)
            act(repository, each);
    }
}

static bool is_draining(const tern_served_model *model)
{
    for (const tern_served_version *version = model->versions; version; version = version->next) {
        if (version->draining)
            return true;
    }
    return false;
}

static void report(waiter *each, const tern_served_model *model)
{
    const tern_failure *failure = tern_served_model_failure(model);

    if (failure && each->status == TERN_OK)
        each->status = tern_fail(&each->error, failure->status, "model '%s': %s", model->name,
                                 tern_failure_reason(failure));
}

static bool all_have_settled(const tern_repository *repository, waiter *each)
{
    for (int i = 0; i < repository->models.count; i++) {
        if (tern_served_model_is_pending(repository->models.items[i]))
            return false;
    }
    for (int i = 0; i < repository->models.count; i++)
        report(each, repository->models.items[i]);
    return true;
}

/* If so, it also sets the outcome. */
static bool is_over(const tern_repository *repository, waiter *each)
{
    if (each->status != TERN_OK || !each->acted)
        return each->status != TERN_OK;
    if (each->wait == TERN_WAIT_ALL)
        return all_have_settled(repository, each);

    const tern_served_model *model = tern_served_models_find(&repository->models, each->name);
    if (!model) {
        each->status =
            tern_fail(&each->error, TERN_NOT_FOUND, "the repository has no model '%s'", each->name);
        return true;
    }
    if (each->wait == TERN_WAIT_UNLOAD)
        return !model->withheld || !is_draining(model);
    if (tern_served_model_is_pending(model))
        return false;
    /* Whoever woke the model learns the rest by looking it up again. */
    if (each->wait == TERN_WAIT_LOAD)
        report(each, model);
    if (each->wait == TERN_WAIT_LOAD && each->status == TERN_OK && !tern_served_model_latest(model))
        each->status = tern_fail(&each->error, TERN_BUSY, "model '%s' is being written or unloaded",
                                 model->name);
    return true;
}

void tern_waiters_answer(tern_repository *repository)
{
    waiter *over = NULL;
    waiter **last = &over;

    /* Take them out first: `done` may add others. */
    for (waiter **link = &repository->waiters; *link;) {
        waiter *each = *link;

        if (!is_over(repository, each)) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        each->next = NULL;
        *last = each;
        last = &each->next;
    }
    while (over) {
        waiter *each = over;

        over = each->next;
        each->done(each->user, each->status, &each->error);
        free(each);
    }
}

void tern_waiters_dismiss(tern_repository *repository)
{
    for (waiter *each = repository->waiters; each; each = each->next)
        each->status = tern_fail(&each->error, TERN_BUSY, "the server is shutting down");
    tern_repository_step(repository);
}
