#include "api/media/audio/container.h"

#include <string.h>

#include "api/media/audio/mp3.h"
#include "api/media/audio/ogg.h"
#include "api/media/audio/wav.h"

#define WANTED "send WAV, FLAC, Ogg (Vorbis or Opus) or MP3"

static bool has(const uint8_t *data, size_t bytes, size_t at, const char *mark)
{
    return at <= bytes && strlen(mark) <= bytes - at && memcmp(data + at, mark, strlen(mark)) == 0;
}

tern_sound_container tern_sound_container_of(const void *data, size_t bytes)
{
    static const struct {
        size_t at;
        const char *mark;
        tern_sound_container container;
    } marks[] = {
        /* As in libsndfile, a mark at the very start wins. */
        {0, "fLaC", TERN_SOUND_FLAC},
        {0, "OggS", TERN_SOUND_OGG},
        {8, "WAVE", TERN_SOUND_WAV},
        {4, "ftyp", TERN_SOUND_MP4},
        {0, "\x1a\x45\xdf\xa3", TERN_SOUND_WEBM},
        {8, "AIF", TERN_SOUND_AIFF},
        {0, "#!AMR", TERN_SOUND_AMR},
        {0, "\x30\x26\xb2\x75", TERN_SOUND_WMA},
    };
    const uint8_t *file = data;
    const size_t start = tern_id3_skip(file, bytes, 0);

    for (size_t i = 0; i < TERN_COUNT_OF(marks); i++) {
        if (has(file, bytes, start + marks[i].at, marks[i].mark))
            return marks[i].container;
    }
    /* Eleven set bits start a frame. AAC's has layer 0. */
    if (start + 2 <= bytes && file[start] == 0xff && file[start + 1] >= 0xe0)
        return file[start + 1] & 0x06 ? TERN_SOUND_MP3 : TERN_SOUND_AAC;
    return start ? TERN_SOUND_MP3 : TERN_SOUND_UNKNOWN;
}

const char *tern_sound_container_name(tern_sound_container container)
{
    static const char *const names[] = {
        [TERN_SOUND_UNKNOWN] = "in no format that Tern knows",
        [TERN_SOUND_WAV] = "WAV",
        [TERN_SOUND_FLAC] = "FLAC",
        [TERN_SOUND_OGG] = "Ogg",
        [TERN_SOUND_MP3] = "MP3",
        [TERN_SOUND_AAC] = "AAC",
        [TERN_SOUND_MP4] = "MP4 or M4A (AAC)",
        [TERN_SOUND_WEBM] = "WebM or Matroska",
        [TERN_SOUND_AIFF] = "AIFF",
        [TERN_SOUND_AMR] = "AMR",
        [TERN_SOUND_WMA] = "WMA",
    };

    return names[container];
}

tern_status tern_sound_container_examine(const void *data, size_t bytes,
                                         tern_sound_container *container, tern_sound_view *view,
                                         tern_error *err)
{
    const size_t start = tern_id3_skip(data, bytes, 0);

    if (bytes == 0)
        return tern_fail(err, TERN_INVALID, "the sound file is empty");
    /* libsndfile sees no tag, since it would skip a short one by another length. */
    *view = (tern_sound_view){.start = start < bytes ? start : bytes, .end = bytes};
    *container = tern_sound_container_of(data, bytes);
    if (*container == TERN_SOUND_UNKNOWN && tern_mp3_begins_late(data, bytes))
        *container = TERN_SOUND_MP3;
    switch (*container) {
    case TERN_SOUND_WAV:
        return tern_wav_examine(data, view, err);
    case TERN_SOUND_FLAC:
        return TERN_OK;
    case TERN_SOUND_OGG:
        return tern_ogg_check((const uint8_t *)data + start, bytes - start, err);
    case TERN_SOUND_MP3:
        return tern_mp3_examine(data, bytes, view, err);
    default:
        return tern_fail(err, TERN_INVALID, "the sound file is %s; " WANTED,
                         tern_sound_container_name(*container));
    }
}
