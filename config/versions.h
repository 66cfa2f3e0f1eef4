/* Which versions of a model are served, and the labels that stand for them. Plain values. */
#pragma once

#include "runtime/base/status.h"

enum {
    TERN_MAX_LISTED_VERSIONS = 32,
    TERN_MAX_VERSION_LABELS = 16,
};

typedef struct {
    int64_t latest; /* How many of the newest; 0 for all. Ignored if any are listed. */
    int n_listed;
    int64_t listed[TERN_MAX_LISTED_VERSIONS];
} tern_version_policy;

typedef struct {
    int count;
    struct {
        char label[64];
        int64_t version;
    } items[TERN_MAX_VERSION_LABELS];
} tern_version_labels;

/* Digits alone, as in a version folder's name. */
bool tern_version_parse(const char *text, int64_t *out);

/* "latest", "latest:N", "all", or numbers separated by commas. */
TERN_MUST_USE tern_status tern_version_policy_parse(const char *text, tern_version_policy *out,
                                                    tern_error *err);
TERN_MUST_USE tern_status tern_version_policy_add(tern_version_policy *policy, int64_t version,
                                                  tern_error *err);
/* True for any version unless versions are listed. */
bool tern_version_policy_allows(const tern_version_policy *policy, int64_t version);

/* "LABEL=VERSION" pairs separated by commas. */
TERN_MUST_USE tern_status tern_version_labels_parse(const char *text, tern_version_labels *out,
                                                    tern_error *err);
TERN_MUST_USE tern_status tern_version_labels_add(tern_version_labels *labels, const char *label,
                                                  int64_t version, tern_error *err);
bool tern_version_labels_find(const tern_version_labels *labels, const char *label,
                              int64_t *version);
