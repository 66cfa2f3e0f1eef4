/* Expands sparse constants.
 *
 * A tensor of rank n with k of its axes cut into blocks is seen as having n + k axes: the n count
 * blocks, the k run inside one. These are stored in a stated order, as levels. A dense level has
 * all its indices; a sparse one lists them, one segment per position of the level above. */
#include <string.h>

#include "parsers/tflite/reader.h"
#include "parsers/tflite/schema.h"

#define MAX_LEVELS (2 * TERN_MAX_RANK)
/* Honest tensors are far denser than one stored byte in this many. */
#define EXPANSION_PER_CHARGE 64

typedef struct {
    int64_t extent;
    int64_t stride; /* In the dense tensor, in elements. */
    bool is_sparse;
    tern_fb_vector segments;
    tern_fb_vector indices;
} sparse_level;

typedef struct {
    int n_levels;
    sparse_level levels[MAX_LEVELS];
    tern_fb_vector stored;
    size_t element_bytes;
    uint8_t *dense;
} expansion;

/* Of an entry in a list of this kind. */
static size_t index_bytes(uint64_t kind)
{
    enum {
        KIND_UINT16 = 2,
        KIND_UINT8 = 3
    };

    if (kind == KIND_UINT8)
        return 1;
    return kind == KIND_UINT16 ? 2 : 4;
}

static tern_fb_vector read_indices(tern_fb_table level, int kind_slot, int slot)
{
    const uint64_t kind = tern_fb_uint(level, kind_slot, 1, 0);

    return tern_fb_array(tern_fb_child(level, slot), 0, index_bytes(kind));
}

static bool read_levels(tern_fb_table sparsity, const tern_type *type, expansion *out)
{
    const tern_fb_vector order = tern_fb_array(sparsity, SPARSITY_ORDER, 4);
    const tern_fb_vector blocked = tern_fb_array(sparsity, SPARSITY_BLOCK_MAP, 4);
    const tern_fb_vector tables = tern_fb_tables(sparsity, SPARSITY_LEVELS);
    const size_t rank = (size_t)type->rank;
    sparse_level *by_axis[MAX_LEVELS] = {0};
    int64_t strides[TERN_MAX_RANK];

    if (blocked.count > rank || order.count != rank + blocked.count || tables.count != order.count)
        return false;
    out->n_levels = (int)order.count;
    tern_type_strides(type, strides);

    for (size_t i = 0; i < order.count; i++) {
        const tern_fb_table table = tern_fb_table_at(tables, i);
        const uint64_t axis = tern_fb_uint_at(order, i);

        if (axis >= order.count || by_axis[axis])
            return false;
        by_axis[axis] = &out->levels[i];
        out->levels[i] = (sparse_level){
            .extent = axis < rank ? type->dims[axis] : tern_fb_int(table, LEVEL_DENSE_SIZE, 4, 0),
            .stride = axis < rank ? strides[axis] : 0,
            .is_sparse = tern_fb_uint(table, LEVEL_IS_SPARSE, 1, 0) != 0,
            .segments = read_indices(table, LEVEL_SEGMENTS_KIND, LEVEL_SEGMENTS),
            .indices = read_indices(table, LEVEL_INDICES_KIND, LEVEL_INDICES),
        };
    }

    for (size_t i = 0; i < blocked.count; i++) {
        const uint64_t axis = tern_fb_uint_at(blocked, i);
        sparse_level *inner = by_axis[rank + i];

        if (axis >= rank || inner->extent <= 0 || by_axis[axis]->extent % inner->extent != 0)
            return false;
        inner->stride = by_axis[axis]->stride;
        by_axis[axis]->extent /= inner->extent;
        by_axis[axis]->stride *= inner->extent;
    }
    return true;
}

/* Expands what lies under one position of the level above `depth`. */
static bool expand(const expansion *e, int depth, size_t position, int64_t offset)
{
    if (depth == e->n_levels) {
        if (position >= e->stored.count / e->element_bytes)
            return false;
        memcpy(e->dense + (size_t)offset * e->element_bytes,
               e->stored.data + position * e->element_bytes, e->element_bytes);
        return true;
    }

    const sparse_level *level = &e->levels[depth];
    const size_t extent = (size_t)level->extent;
    size_t first = position * extent;
    size_t end = first + extent;
    if (level->is_sparse) {
        if (position + 1 >= level->segments.count)
            return false;
        first = tern_fb_uint_at(level->segments, position);
        end = tern_fb_uint_at(level->segments, position + 1);
        if (first > end || end > level->indices.count || end - first > extent)
            return false;
    }

    for (size_t i = first; i < end; i++) {
        const size_t index = level->is_sparse ? tern_fb_uint_at(level->indices, i) : i - first;

        if (index >= extent || !expand(e, depth + 1, i, offset + (int64_t)index * level->stride))
            return false;
    }
    return true;
}

tern_status tern_tflite_densify(tflite_reader *reader, tern_fb_table sparsity,
                                tern_fb_vector stored, const tern_type *type, tern_blob **out)
{
    const size_t bytes = tern_type_bytes(type);
    expansion e = {.stored = stored, .element_bytes = tern_dtype_size(type->dtype)};

    TERN_TRY(tern_tflite_charge(reader, bytes / EXPANSION_PER_CHARGE));
    if (bytes == 0 || !read_levels(sparsity, type, &e))
        return tern_fail(reader->err, TERN_BAD_MODEL, "its sparse layout does not fit %s",
                         tern_type_format(type).text);

    tern_blob *blob = tern_blob_create(bytes);
    if (!blob)
        return tern_no_memory(reader->err);
    e.dense = memset(blob->data, 0, bytes);
    if (!expand(&e, 0, 0, 0)) {
        tern_blob_release(blob);
        return tern_fail(reader->err, TERN_BAD_MODEL,
                         "its sparse indices do not fit %s and %zu bytes of data",
                         tern_type_format(type).text, stored.count);
    }
    *out = blob;
    return TERN_OK;
}
