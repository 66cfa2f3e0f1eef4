/* A scan in progress: what the walk over the layouts (layout.c) uses to fill a catalog. */
#pragma once

#include "daemon/repository/catalog.h"
#include "daemon/repository/folder.h"

typedef struct {
    tern_catalog *catalog;
    const tern_scope *scope;
    const tern_watch *watch;
    const tern_source *source; /* The one being read. */
    tern_region scratch;
    tern_folder last_shared; /* Of the last source that was a file; the next may lie beside it. */
    /* Once this is a failure, the catalog is thrown away. */
    tern_status shortage;
    tern_error *err;

    /* Private to catalog.c. */
    void *names; /* A tsearch tree. */
    tern_found_model **last_model;
} tern_scan;

/* Returns `status`, and fails the scan if it is a shortage. */
tern_status tern_scan_check(tern_scan *scan, tern_status status, const tern_error *err);

/* Text that lives as long as the catalog. Never NULL. */
TERN_PRINTF(2, 3) const char *tern_scan_format(tern_scan *scan, const char *fmt, ...);
void tern_scan_note(tern_scan *scan, tern_note **list, const char *text);
/* Call before reading the path, so that no change is missed. Of a folder, only the items whose
 * names start with `prefix` matter; it must live as long as the catalog. Returns a descriptor or
 * -1. */
int tern_scan_watch(tern_scan *scan, const char *path, const char *prefix);

/* With the default settings. NULL, and a warning, if the name is taken or unusable. */
tern_found_model *tern_scan_add_model(tern_scan *scan, const char *name, const char *path);
/* NULL, and a warning, if the number is taken. */
tern_found_version *tern_scan_add_version(tern_scan *scan, tern_found_model *model, int64_t number);

/* Notes the files of a shared folder whose names start with `prefix` as the version's own. */
void tern_scan_add_own_files(tern_scan *scan, tern_found_version *version,
                             const tern_folder *folder, const char *prefix);

/* Adds the models of `scan->source`. */
void tern_layout_read(tern_scan *scan);
