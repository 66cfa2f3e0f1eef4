/* Gives the files of --input to a model's inputs. */
#pragma once

#include "daemon/commands/subject.h"

/* Where sound `is_expected`, any file but an array counts: an MP3 need not begin with a mark. */
bool tern_is_sound_file(const char *path, bool is_expected);

/* Each argument is FILE or NAME=FILE, and is borrowed. What has a name goes first, and the rest
 * fills the gaps in order. With `keeps_photos`, photos are left for the photo task, and several for
 * a model that takes one go into the subject's `photo_paths`. */
TERN_MUST_USE tern_status tern_inputs_read(tern_subject *subject, int count,
                                           const char *const *arguments, bool keeps_photos,
                                           tern_error *err);
