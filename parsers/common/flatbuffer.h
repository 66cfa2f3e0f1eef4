/* Reads FlatBuffers from untrusted bytes, without a schema: fields are named by slot number.
 *
 * Every access is checked. One that leaves the buffer marks it damaged and gives a default, an
 * absent table or an empty vector, so callers read straight on and test `damaged` at the end.
 * Offsets may be shared, so a small file can describe a huge tree: callers bound their own work. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *data; /* Borrowed. */
    size_t bytes;
    bool damaged;
    size_t damaged_at; /* Where the first bad access began. */
} tern_flatbuffer;

/* An absent table has no slots, so all its fields read as absent. */
typedef struct {
    tern_flatbuffer *buffer;
    bool present;
    size_t at;
    size_t vtable;
    size_t n_slots;
} tern_fb_table;

/* A vector or a string. All its elements lie inside the buffer, but may be unaligned. */
typedef struct {
    tern_flatbuffer *buffer;
    const uint8_t *data; /* Never NULL. */
    size_t count;
    size_t element_bytes;
} tern_fb_vector;

/* Whether the bytes carry this four-letter file identifier. */
bool tern_fb_has_identifier(const void *data, size_t bytes, const char *identifier);
tern_fb_table tern_fb_root(tern_flatbuffer *buffer);

/* Fields. `bytes` is 1, 2, 4 or 8. */
bool tern_fb_has(tern_fb_table table, int slot);
int64_t tern_fb_int(tern_fb_table table, int slot, size_t bytes, int64_t fallback);
uint64_t tern_fb_uint(tern_fb_table table, int slot, size_t bytes, uint64_t fallback);
float tern_fb_float(tern_fb_table table, int slot, float fallback);
tern_fb_table tern_fb_child(tern_fb_table table, int slot);
tern_fb_vector tern_fb_array(tern_fb_table table, int slot, size_t element_bytes);
tern_fb_vector tern_fb_tables(tern_fb_table table, int slot);
tern_fb_vector tern_fb_string(tern_fb_table table, int slot); /* Not terminated. */

/* Elements. An index past the end marks the buffer damaged. */
int64_t tern_fb_int_at(tern_fb_vector vector, size_t index);
uint64_t tern_fb_uint_at(tern_fb_vector vector, size_t index);
float tern_fb_float_at(tern_fb_vector vector, size_t index);
tern_fb_table tern_fb_table_at(tern_fb_vector vector, size_t index);
