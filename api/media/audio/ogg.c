/* libsndfile 1.2 loses memory with each Vorbis file whose headers it cannot put together, so those
 * must not reach it. */
#include "api/media/audio/ogg.h"

#include <string.h>

enum {
    /* Places in a page. */
    VERSION = 4,
    FLAGS = 5,
    STREAM = 14,
    NUMBER = 18,
    CHECKSUM = 22,
    N_SEGMENTS = 26,
    SEGMENTS = 27,

    CONTINUES_PACKET = 1,
    BEGINS_STREAM = 2,
    ENDS_STREAM = 4,
    /* A shorter one ends its packet. */
    FULL_SEGMENT = 255,

    /* Of Vorbis. */
    HEADER_PACKETS = 3,
    IDENTIFICATION_BYTES = 30,
    VORBIS_VERSION = 0,
};

#define POLYNOMIAL 0x04c11db7u
#define VORBIS_MARK "\x01vorbis"

typedef struct {
    const uint8_t *first_page;
    uint32_t n_pages;
    int n_packets;
    bool is_in_packet;
} headers;

static uint32_t number_at(const uint8_t *data)
{
    uint32_t number;

    memcpy(&number, data, sizeof number);
    return number;
}

/* It is taken with its own place as zeros. */
static bool has_right_checksum(const uint8_t *page, size_t bytes)
{
    uint32_t sum = 0;

    for (size_t i = 0; i < bytes; i++) {
        if (i < CHECKSUM || i >= N_SEGMENTS)
            sum ^= (uint32_t)page[i] << 24;
        for (int bit = 0; bit < 8; bit++)
            sum = sum << 1 ^ (sum >> 31 ? POLYNOMIAL : 0);
    }
    return sum == number_at(page + CHECKSUM);
}

static bool is_vorbis(const uint8_t *data, size_t bytes)
{
    const size_t mark = strlen(VORBIS_MARK);
    const size_t start = (size_t)SEGMENTS + (bytes >= SEGMENTS ? data[N_SEGMENTS] : 0);

    return bytes >= start + mark && memcmp(data + start, VORBIS_MARK, mark) == 0;
}

static bool follows(const headers *so_far, const uint8_t *page)
{
    return page[VERSION] == 0 &&
           number_at(page + STREAM) == number_at(so_far->first_page + STREAM) &&
           number_at(page + NUMBER) == number_at(so_far->first_page + NUMBER) + so_far->n_pages &&
           (page[FLAGS] & CONTINUES_PACKET) == so_far->is_in_packet;
}

/* Returns whether the page is intact. The first holds one packet. */
static bool add_page(headers *so_far, const uint8_t *page, size_t bytes)
{
    const size_t start = (size_t)SEGMENTS + page[N_SEGMENTS];

    if (!follows(so_far, page) || !has_right_checksum(page, bytes))
        return false;
    for (size_t i = SEGMENTS; i < start; i++) {
        so_far->is_in_packet = page[i] == FULL_SEGMENT;
        so_far->n_packets += !so_far->is_in_packet;
    }
    if (page[FLAGS] & ENDS_STREAM && so_far->n_packets < HEADER_PACKETS)
        return false;
    if (so_far->n_pages++ > 0)
        return true;
    return page[FLAGS] & BEGINS_STREAM && so_far->n_packets == 1 && !so_far->is_in_packet &&
           bytes - start >= IDENTIFICATION_BYTES &&
           number_at(page + start + strlen(VORBIS_MARK)) == VORBIS_VERSION;
}

/* It may be more than the `left` bytes of the file. */
static size_t page_bytes(const uint8_t *page, size_t left)
{
    const size_t start = (size_t)SEGMENTS + (left >= SEGMENTS ? page[N_SEGMENTS] : 0);
    size_t bytes = start;

    for (size_t i = SEGMENTS; start <= left && i < start; i++)
        bytes += page[i];
    return bytes;
}

tern_status tern_ogg_check(const uint8_t *data, size_t bytes, tern_error *err)
{
    headers so_far = {.first_page = data, .n_packets = is_vorbis(data, bytes) ? 0 : HEADER_PACKETS};
    bool is_intact = true;

    for (size_t at = 0; is_intact && bytes - at >= 4 && memcmp(data + at, "OggS", 4) == 0;) {
        const uint8_t *page = data + at;
        const size_t length = page_bytes(page, bytes - at);

        if (length > bytes - at)
            return tern_fail(err, TERN_INVALID, "the Ogg file is cut off");
        if (at > 0 && page[FLAGS] & BEGINS_STREAM)
            return tern_fail(err, TERN_INVALID,
                             "the Ogg file holds more than one stream; send one");
        if (so_far.n_packets < HEADER_PACKETS)
            is_intact = add_page(&so_far, page, length);
        else if (at == 0) /* libogg would skip a bad page or packet, and might find Vorbis next. */
            is_intact = follows(&so_far, page) && has_right_checksum(page, length);
        at += length;
    }
    if (is_intact && so_far.n_packets >= HEADER_PACKETS)
        return TERN_OK;
    return tern_fail(err, TERN_INVALID, "the Ogg file is damaged or cut off before its sound");
}
