#include "api/media/audio/mp3.h"

#include <endian.h>
#include <string.h>

enum {
    ID3_HEADER_BYTES = 10,
    OLD_TAG_BYTES = 128,
    HEADER_BYTES = 4,
    XING_HAS_COUNT = 1,
    /* Encoders differ in whether they count the Xing frame itself. */
    COUNT_SLACK = 1,
    LONGEST_FRAME_BYTES = 1441,
    /* A broken frame and three whole ones. */
    SEARCHED_BYTES = 4 * LONGEST_FRAME_BYTES,
};

/* Parts of a frame's header. */
#define SYNC 0xffe00000U
#define SYNC_AND_LAYER 0xffe60000U
#define LAYER_3 0xffe20000U
#define VERSION_AND_RATE 0x00180c00U
#define NO_CHECKSUM 0x00010000U
#define BIT_RATE_AND_PADDING 0x0000f200U
#define MIDDLE_BIT_RATE 0x00009000U
#define MONO 0x000000c0U

static uint32_t word_at(const uint8_t *data, size_t bytes, size_t at)
{
    uint32_t word = 0;

    if (at + sizeof word <= bytes)
        memcpy(&word, data + at, sizeof word);
    return be32toh(word);
}

static bool is_mpeg_1(uint32_t header)
{
    return (header >> 19 & 3) == 3;
}

/* 0 for anything but a frame of layer 3 that states its bit rate. */
static size_t frame_bytes(uint32_t header)
{
    static const int kbits[2][16] = {
        {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
        {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},
    };
    static const int rates_hz[4][4] = {
        {11025, 12000, 8000}, {0}, {22050, 24000, 16000}, {44100, 48000, 32000}};
    const int bits_per_second = 1000 * kbits[is_mpeg_1(header)][header >> 12 & 15];
    const int rate_hz = rates_hz[header >> 19 & 3][header >> 10 & 3];
    const int n_samples = is_mpeg_1(header) ? 1152 : 576;

    if ((header & SYNC_AND_LAYER) != LAYER_3 || !bits_per_second || !rate_hz)
        return 0;
    return (size_t)(n_samples / 8 * bits_per_second / rate_hz) + (header >> 9 & 1);
}

static bool are_alike(uint32_t a, uint32_t b)
{
    return !((a ^ b) & VERSION_AND_RATE) && ((a & MONO) == MONO) == ((b & MONO) == MONO);
}

/* It comes after the side information. */
static size_t xing_offset(uint32_t header)
{
    const bool is_mono = (header & MONO) == MONO;

    return HEADER_BYTES + (is_mpeg_1(header) ? (is_mono ? 17 : 32) : (is_mono ? 9 : 17));
}

size_t tern_id3_skip(const uint8_t *data, size_t bytes, size_t at)
{
    while (at + ID3_HEADER_BYTES <= bytes && memcmp(data + at, "ID3", 3) == 0) {
        const uint8_t *size = data + at + 6; /* Seven bits in each byte. */
        size_t tag_bytes = 0;

        for (int i = 0; i < 4; i++)
            tag_bytes = tag_bytes << 7 | (size[i] & 0x7f);
        at += ID3_HEADER_BYTES + tag_bytes;
    }
    return at;
}

static size_t skip_tags(const uint8_t *data, size_t bytes, size_t at)
{
    if (at + OLD_TAG_BYTES <= bytes && memcmp(data + at, "TAG", 3) == 0)
        at += OLD_TAG_BYTES;
    return tern_id3_skip(data, bytes, at);
}

/* The next place where three frames follow each other, which chance does not bring about. */
static size_t find_frames(const uint8_t *data, size_t bytes, size_t at)
{
    for (; at < bytes; at++) {
        size_t next = at;
        int count = 0;

        for (size_t size; count < 3 && (size = frame_bytes(word_at(data, bytes, next))); count++)
            next += size;
        if (count == 3)
            return at;
    }
    return bytes;
}

bool tern_mp3_begins_late(const uint8_t *data, size_t bytes)
{
    const size_t searched = bytes < SEARCHED_BYTES ? bytes : SEARCHED_BYTES;
    const size_t start = find_frames(data, searched, 0);

    return start < searched && start < LONGEST_FRAME_BYTES;
}

static tern_status count_frames(const uint8_t *data, size_t bytes, tern_sound_view *view,
                                int64_t *count, tern_error *err)
{
    const uint32_t first = word_at(data, bytes, view->start);

    for (size_t at = view->start;; at = skip_tags(data, bytes, view->end)) {
        const uint32_t header = word_at(data, bytes, at);
        const size_t size = frame_bytes(header);

        if (size == 0 && find_frames(data, bytes, at) < bytes)
            return tern_fail(err, TERN_INVALID, "the MP3 file is damaged at byte %zu", at);
        if (size == 0 || at + size > bytes)
            return TERN_OK;
        if (!are_alike(header, first))
            return tern_fail(err, TERN_INVALID,
                             "the MP3 file changes its rate or channels at byte %zu", at);
        view->end = at + size;
        ++*count;
    }
}

static void make_xing(tern_sound_view *view, uint32_t like, int64_t count)
{
    const uint32_t header = (like & ~BIT_RATE_AND_PADDING) | MIDDLE_BIT_RATE | NO_CHECKSUM;
    const struct {
        char name[4];
        uint32_t flags;
        uint32_t count;
    } xing = {"Xing", htobe32(XING_HAS_COUNT), htobe32((uint32_t)count)};

    view->head_bytes = frame_bytes(header);
    memcpy(view->head, &(uint32_t){htobe32(header)}, HEADER_BYTES);
    memcpy(view->head + xing_offset(header), &xing, sizeof xing);
}

tern_status tern_mp3_examine(const uint8_t *data, size_t bytes, tern_sound_view *view,
                             tern_error *err)
{
    const size_t start = find_frames(data, bytes, view->start);
    const uint32_t header = word_at(data, bytes, start);
    int64_t count = 0;

    if (start == bytes && (word_at(data, bytes, view->start) & SYNC) != SYNC)
        return tern_fail(err, TERN_INVALID, "the sound file has an ID3 tag, but no MP3 frames");
    if (start == bytes) /* Another layer, a free bit rate, or too few frames: libsndfile decides. */
        return TERN_OK;
    view->start = start;
    TERN_TRY(count_frames(data, bytes, view, &count, err));

    const size_t xing = start + xing_offset(header);
    const bool has_xing = xing + 4 <= bytes && (memcmp(data + xing, "Xing", 4) == 0 ||
                                                memcmp(data + xing, "Info", 4) == 0);
    const bool has_count = has_xing && word_at(data, bytes, xing + 4) & XING_HAS_COUNT;
    const int64_t stated = has_count ? word_at(data, bytes, xing + 8) : 0;

    count -= has_xing;
    if (stated > count + COUNT_SLACK)
        return tern_fail(err, TERN_INVALID, "the MP3 file is cut off: it has %zu of its %zu frames",
                         (size_t)count, (size_t)stated);
    if (stated < count) {
        view->start += has_xing ? frame_bytes(header) : 0;
        make_xing(view, header, count);
    }
    return TERN_OK;
}
