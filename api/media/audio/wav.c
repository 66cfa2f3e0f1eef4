#include "api/media/audio/wav.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

enum {
    NAME_BYTES = 4,
    CHUNK_HEADER_BYTES = 8,
    FILE_HEADER_BYTES = 12,
    /* In RF64, the chunk "ds64" starts with 64-bit sizes of the file and of its sound. */
    LONG_SIZE_BYTES = 8,
    /* Programs that write WAV to a pipe put a size above this where they cannot know it. */
    LOWEST_PLACEHOLDER = 0x7ff00000,
};

static bool is_named(const uint8_t *chunk, const char *name)
{
    return memcmp(chunk, name, NAME_BYTES) == 0;
}

static uint32_t size_of(const uint8_t *file, size_t chunk)
{
    uint32_t size;

    memcpy(&size, file + chunk + NAME_BYTES, sizeof size);
    return is_named(file, "RIFX") ? be32toh(size) : le32toh(size);
}

/* Its offset, or 0 if there is no such chunk. */
static size_t find_chunk(const uint8_t *file, size_t bytes, const char *name)
{
    for (size_t at = FILE_HEADER_BYTES; at + CHUNK_HEADER_BYTES <= bytes;) {
        const size_t size = size_of(file, at);

        if (is_named(file + at, name))
            return at;
        at += CHUNK_HEADER_BYTES + size + size % 2;
    }
    return 0;
}

static uint64_t stated_sound_bytes(const uint8_t *file, size_t bytes, size_t sound_chunk)
{
    const size_t sizes = is_named(file, "RF64") ? find_chunk(file, bytes, "ds64") : 0;
    const size_t at = sizes + CHUNK_HEADER_BYTES + LONG_SIZE_BYTES;
    uint64_t size;

    if (!sizes || at + sizeof size > bytes)
        return size_of(file, sound_chunk);
    memcpy(&size, file + at, sizeof size);
    return le64toh(size);
}

/* Gives `view` the header of a file of unknown length. Other chunks are left out, since recorders
 * pad their headers to kilobytes. */
static void leave_sizes_open(const uint8_t *file, size_t sound_chunk, tern_sound_view *view)
{
    const size_t format = find_chunk(file, sound_chunk, "fmt ");
    const size_t size = format ? size_of(file, format) : 0;
    const size_t format_bytes = CHUNK_HEADER_BYTES + size + size % 2;
    const size_t sound_at = FILE_HEADER_BYTES + format_bytes;

    if (!format || sound_at + CHUNK_HEADER_BYTES > sizeof view->head)
        return;
    memcpy(view->head, file, FILE_HEADER_BYTES);
    memset(view->head + NAME_BYTES, 0xff, sizeof(uint32_t));
    memcpy(view->head + FILE_HEADER_BYTES, file + format, format_bytes);
    memcpy(view->head + sound_at, file + sound_chunk, NAME_BYTES);
    memset(view->head + sound_at + NAME_BYTES, 0xff, sizeof(uint32_t));
    view->head_bytes = sound_at + CHUNK_HEADER_BYTES;
    view->start += sound_chunk + CHUNK_HEADER_BYTES;
}

tern_status tern_wav_examine(const uint8_t *data, tern_sound_view *view, tern_error *err)
{
    const uint8_t *file = data + view->start;
    const size_t bytes = view->end - view->start;
    const size_t sound_chunk = find_chunk(file, bytes, "data");

    if (!sound_chunk)
        return TERN_OK;

    const size_t header_bytes = sound_chunk + CHUNK_HEADER_BYTES;
    const uint64_t stated = stated_sound_bytes(file, bytes, sound_chunk);
    if (stated < LOWEST_PLACEHOLDER && stated > bytes - header_bytes)
        return tern_fail(err, TERN_INVALID,
                         "the WAV file is cut off: it has %zu of its %" PRIu64 " bytes of sound",
                         bytes - header_bytes, stated);

    /* In a finished file without sound, the first size covers whatever follows. */
    if (stated == 0 && size_of(file, 0) <= sound_chunk)
        leave_sizes_open(file, sound_chunk, view);
    return TERN_OK;
}
