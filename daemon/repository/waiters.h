/* Those who wait for the repository to settle. Each `done` is called once, from a later step. */
#pragma once

#include "daemon/repository/repository.h"

typedef enum {
    TERN_WAIT_WAKE,   /* For a model to serve, because a request wants it. */
    TERN_WAIT_LOAD,   /* For a fresh look at a model's files, and its loading. */
    TERN_WAIT_UNLOAD, /* For a model to drain. */
    TERN_WAIT_ALL,    /* For a fresh look at everything. Reports the first model that failed. */
} tern_wait;

/* `name` is copied; TERN_WAIT_ALL has none. Calls `done` at once only when out of memory. */
void tern_waiters_add(tern_repository *repository, tern_wait wait, const char *name,
                      tern_service_done done, void *user);
/* Only delivers this failure. */
void tern_waiters_refuse(tern_repository *repository, tern_status status, const tern_error *err,
                         tern_service_done done, void *user);

/* Applies the wishes of those whose scan has come. */
void tern_waiters_act(tern_repository *repository);
/* Answers those whose wait is over. */
void tern_waiters_answer(tern_repository *repository);
/* Ends every wait with TERN_BUSY. */
void tern_waiters_dismiss(tern_repository *repository);
/* Ends the waits for loads that needed a scan, which has failed. */
void tern_waiters_fail_loads(tern_repository *repository, tern_status status,
                             const tern_error *err);
/* Whether anyone waits for one model in particular. */
bool tern_waiters_name_a_model(const tern_repository *repository);
