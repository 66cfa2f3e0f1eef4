/* Keeps the loaded models in step with the files and the settings. All on the loop's thread.
 *
 * Every event ends in one step: plan.c decides from the latest catalog what should be loaded and
 * retires the rest, waiters.c answers those who waited for that, and repository.c gives the loader
 * its next job. */
#pragma once

#include "daemon/repository/loader.h"
#include "daemon/repository/served.h"

typedef struct {
    tern_served_version *version; /* NULL unless a load is in progress. */
    tern_load_order order;
    tern_instance *instance;
    tern_status status;
    tern_error error;
    bool files_changed;
    int64_t duration_ns;
} tern_load_job;

typedef struct {
    uv_loop_t *loop;
    tern_runtime *runtime;
    tern_mailbox *mailbox;
    /* Called after each step, since any state may have changed. */
    void (*changed)(void *user);
    void *user;

    tern_served_models models;
    bool closing; /* Nothing more is scanned or loaded. */
    uint64_t loads;
    uint64_t failed_loads;

    tern_scope *scope;
    tern_scope *next_scope; /* Takes over with the next scan. */
    tern_catalog *catalog;
    bool catalog_is_first; /* Of its scope. */
    uint64_t scans_begun;
    uint64_t scans_done;
    struct tern_waiter *waiters;
    tern_instance *to_unload;

    /* Private to repository.c. */
    tern_watch watch;
    tern_loader loader;
    uv_timer_t timer;
    uint64_t scan_at_ms; /* UINT64_MAX for never. */
    bool may_scan_first;
    bool scope_is_new;
    tern_catalog *scanned;
    tern_status scan_status;
    tern_error scan_error;
    uint64_t scan_pause_ms; /* After a shortage; otherwise 0. */
    tern_instance *unloading;
    tern_load_job load;
    void (*closed)(void *user);
} tern_repository;

/* Set the first five fields and zero the rest. After a failure, run the loop once more. */
TERN_MUST_USE tern_status tern_repository_init(tern_repository *repository, tern_error *err);
/* Once no request holds a reference: unloads everything and calls `closed`. The loop must then run
 * once more. */
void tern_repository_close(tern_repository *repository, void (*closed)(void *user));

/* Takes the scope over. Versions that failed are tried again. */
void tern_repository_set_scope(tern_repository *repository, tern_scope *scope);
/* The newest that was set, or NULL. */
const tern_scope *tern_repository_scope(const tern_repository *repository);
/* Both act from the loop, soon. */
void tern_repository_rescan(tern_repository *repository);
void tern_repository_step(tern_repository *repository);

void tern_repository_release(tern_repository *repository, tern_instance *instance);
