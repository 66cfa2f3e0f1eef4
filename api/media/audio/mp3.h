/* An MP3 states its length in an optional first frame, "Xing". Where that is missing, libsndfile
 * guesses the length from the first bit rate, and where files were joined it believes the first of
 * them. Either way it stops there, and drops the rest in silence. So the frames are counted here.
 */
#pragma once

#include "api/media/audio/view.h"

/* The offset after the ID3 tags at `at`, which may lie past the end of a damaged file. */
size_t tern_id3_skip(const uint8_t *data, size_t bytes, size_t at);
/* Whether it starts within a frame, as a piece of a broadcast does. Frames that come later than
 * that may lie between a video's pictures, and only the first few would be read. */
bool tern_mp3_begins_late(const uint8_t *data, size_t bytes);
/* Narrows `view`, which starts as all that follows the tags, and gives it a true Xing frame if it
 * lacks one. Fails with TERN_INVALID if frames are missing. */
TERN_MUST_USE tern_status tern_mp3_examine(const uint8_t *data, size_t bytes, tern_sound_view *view,
                                           tern_error *err);
