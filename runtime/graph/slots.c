#include "runtime/graph/slots.h"

#include "runtime/base/list.h"
#include "runtime/graph/constant.h"

const tern_slot *tern_slots_find(const tern_slots *slots, const tern_value *value)
{
    for (int i = slots->count - 1; i >= 0; i--) {
        if (slots->items[i].value == value)
            return &slots->items[i];
    }
    return NULL;
}

tern_slot tern_slots_get(const tern_slots *slots, const tern_value *value)
{
    if (!value->is_constant)
        return *tern_slots_find(slots, value);
    return (tern_slot){
        .value = value,
        .type = value->type,
        .data = value->blob->data,
        .owner = value->blob,
        .known = true,
        .key = tern_constant_key(&value->type, value->blob),
    };
}

tern_status tern_slots_add(tern_slots *slots, const tern_value *value, tern_slot slot,
                           tern_error *err)
{
    if (!tern_list_reserve(&slots->items, &slots->capacity, slots->count + 1, sizeof slot))
        return tern_no_memory(err);
    slot.value = value;
    tern_blob_retain(slot.owner);
    slots->items[slots->count++] = slot;
    return TERN_OK;
}

void tern_slots_expire(tern_slots *slots, int position)
{
    for (int i = slots->count - 1; i >= 0; i--) {
        if (slots->items[i].value->last_read >= position)
            continue;
        tern_blob_release(slots->items[i].owner);
        slots->items[i] = slots->items[--slots->count];
    }
}

void tern_slots_clear(tern_slots *slots)
{
    while (slots->count > 0)
        tern_blob_release(slots->items[--slots->count].owner);
}

void tern_slots_deinit(tern_slots *slots)
{
    tern_slots_clear(slots);
    free(slots->items);
    *slots = (tern_slots){0};
}
