/* Growing arrays on the heap. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for `count` items in the array that `items_address` points to. Returns false, and
 * leaves it as it was, when out of memory. */
static inline bool tern_list_reserve(void *items_address, int *capacity, int count,
                                     size_t item_size)
{
    void *items;

    if (count <= *capacity)
        return true;
    if (count > INT_MAX / 2)
        return false;
    memcpy(&items, items_address, sizeof items);
    items = realloc(items, 2 * (size_t)count * item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = 2 * count;
    return true;
}
