/* What one look at the file system found. It does not change once it is made. */
#pragma once

#include "daemon/repository/scope.h"
#include "daemon/repository/watch.h"

typedef struct tern_note {
    const char *text;
    struct tern_note *next;
} tern_note;

typedef struct tern_found_version {
    int64_t number;
    const char *problem; /* If set, why there is nothing to load. */
    const char *file;    /* NULL for the bundled model. */
    int64_t bytes;
    const char *folder;
    /* Set if the folder is shared with other models: this one's files have names that start so. */
    const char *prefix;
    tern_note *own_files; /* With a prefix: their paths, which saves listing the folder again. */
    /* Known answers lie in a folder that the model has to itself, or beside a file named model. */
    bool may_have_answers;
    const char *labels; /* A path, or NULL. */
    int descriptors[2]; /* Of the watches on the folder, and on the file if it is a link. */
    tern_key stamp;     /* Of the files. */
    tern_key identity;  /* Of the files and the settings. */
    struct tern_found_version *next;
} tern_found_version;

typedef struct tern_found_model {
    const char *name;
    const char *origin;  /* The path of its source. */
    const char *problem; /* If set, why there are no versions. */
    bool misconfigured;  /* The problem is in its settings. */
    tern_model_settings settings;
    tern_found_version *versions; /* Highest first. */
    struct tern_found_model *next;
} tern_found_model;

typedef struct {
    tern_region region;
    tern_found_model *models;
    tern_note *warnings;
    /* Sources that could not be read. Their models are not gone, only out of sight. */
    tern_note *unreadable;
    tern_marks marks;
} tern_catalog;

/* Blocks on the file system. Only a shortage fails it. `watch` may be NULL. */
TERN_MUST_USE tern_status tern_catalog_scan(tern_scope *scope, const tern_watch *watch,
                                            tern_catalog **out, tern_error *err);
void tern_catalog_destroy(tern_catalog *catalog);

/* What `stamp` would be now. Blocks on the file system. Only a shortage fails it. */
TERN_MUST_USE tern_status tern_found_version_stamp(const tern_found_version *version, tern_key *out,
                                                   tern_error *err);
bool tern_notes_have(const tern_note *notes, const char *text);
