/* Decides which versions should be loaded, and retires those that should not. Touches no file. */
#pragma once

#include "daemon/repository/repository.h"

/* Points the models at a new catalog. Returns false if there was no memory for some new ones. */
bool tern_plan_adopt_catalog(tern_repository *repository);
/* Brings every model's `wanted` and `pending` up to date and retires what is no longer needed.
 * Returns the time, on the loop's clock, at which it has more to do; or UINT64_MAX. */
uint64_t tern_plan_update(tern_repository *repository);
/* A pending version that can be loaded now, or NULL. */
tern_served_version *tern_plan_next_load(const tern_repository *repository,
                                         const tern_found_version **found);
/* A short cut that spares each of many loads a look at every model: brings only `model` up to
 * date, and returns a version to load from it or from those after it by name; or NULL. */
tern_served_version *tern_plan_load_after(tern_repository *repository, tern_served_model *model,
                                          const tern_found_version **found);
bool tern_plan_is_being_written(const tern_repository *repository, const tern_found_version *found);

bool tern_plan_is_on_demand(const tern_model_settings *settings);

/* The version's live instance, if it has one, takes no more requests and drains. */
void tern_plan_retire(tern_repository *repository, tern_served_version *version);
void tern_plan_retire_all(tern_repository *repository, tern_served_model *model);
void tern_plan_fail(tern_served_version *version, const tern_found_version *found,
                    tern_status status, const char *reason);
/* How long to wait before trying again after a shortage, given the last such pause or 0. */
uint64_t tern_plan_next_pause(uint64_t pause_ms, uint64_t longest_ms);
/* Lets the model's failed versions be tried again. */
void tern_plan_forgive(tern_served_model *model);
