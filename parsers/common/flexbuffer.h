/* Reads maps from untrusted FlexBuffers, the form that options of custom operators take. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *data; /* Borrowed. */
    size_t bytes;
    /* Private. */
    size_t count;
    size_t values;
    size_t value_bytes;
    size_t keys;
    size_t key_bytes;
} tern_flex_map;

/* False unless the root is a map that lies inside the bytes. */
bool tern_flex_open_map(const void *data, size_t bytes, tern_flex_map *map);
/* An integer, float or bool; `fallback` if the key is absent or holds something else. */
double tern_flex_number(const tern_flex_map *map, const char *key, double fallback);
/* Whether the key holds this string. */
bool tern_flex_string_is(const tern_flex_map *map, const char *key, const char *text);
/* A vector of integers. Returns its length, or 0 if it is absent or longer than `capacity`. */
size_t tern_flex_ints(const tern_flex_map *map, const char *key, int64_t *out, size_t capacity);
