/* What the readers of other servers' text-format files share. */
#pragma once

#include "config/settings.h"
#include "parsers/common/textproto.h"

/* Reads `root` into `target`. Messages start with the line. */
typedef tern_status (*tern_pbtxt_reader)(const tern_text_field *root, void *target,
                                         tern_error *err);

/* Parses the file into `region` and calls `read`. Messages name the file. */
TERN_MUST_USE tern_status tern_pbtxt_read(tern_region *region, const char *path,
                                          tern_pbtxt_reader read, void *target, tern_error *err);
/* Fails unless `message` is a message whose fields are all among `known`, a NULL-ended list. */
TERN_MUST_USE tern_status tern_pbtxt_check(const tern_text_field *message, const char *const *known,
                                           tern_error *err);
/* Fails if the field, which may be NULL, comes again in its message. The readers below check it. */
TERN_MUST_USE tern_status tern_pbtxt_once(const tern_text_field *field, tern_error *err);

/* These leave `*out` alone if `field` is NULL. A number may be wrapped, as in { value: 3 }. */
TERN_MUST_USE tern_status tern_pbtxt_count(const tern_text_field *field, int64_t *out,
                                           tern_error *err);
TERN_MUST_USE tern_status tern_pbtxt_string(const tern_text_field *field, const char **out,
                                            tern_error *err);
/* Both servers spell a policy alike: latest { num_versions }, all {} or specific { versions }. */
TERN_MUST_USE tern_status tern_pbtxt_policy(const tern_text_field *field, tern_version_policy *out,
                                            tern_error *err);
