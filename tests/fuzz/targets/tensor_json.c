/* Reads JSON as a tensor of each type. What is read must survive being written and read again. */
#include "api/json/tensor_reader.h"
#include "api/json/writer.h"
#include "tests/fuzz/target.h"

static bool read_tensor(const void *data, size_t size, tern_tensor_reader *reader)
{
    char *text = calloc(size + TERN_JSON_PADDING, 1);
    tern_error err = {0};
    tern_json json;

    fuzz_require(text, "there is memory");
    memcpy(text, data, size);

    const bool accepted = fuzz_accepted(tern_json_open(&json, text, size, &err), &err) &&
                          fuzz_accepted(tern_tensor_reader_read(reader, &json, &err), &err);
    free(text);
    return accepted;
}

static void check_round_trip(const tern_type *type, const tern_buffer *elements)
{
    tern_buffer text = {0};
    tern_buffer again = {0};
    tern_tensor_reader reader;

    fuzz_require(elements->length == tern_type_bytes(type), "the elements fill the shape");
    if (elements->length == 0)
        return;
    tern_json_put_tensor(&text, type->dtype, type->rank, type->dims, elements->data);
    tern_tensor_reader_init(&reader, type->dtype, &again);
    fuzz_require(read_tensor(text.data, text.length, &reader), "what is written can be read");
    fuzz_require(again.length == elements->length &&
                     memcmp(again.data, elements->data, again.length) == 0,
                 "it reads back to the same bits");
    tern_buffer_clear(&text);
    tern_buffer_clear(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (tern_dtype dtype = TERN_FLOAT32; dtype <= TERN_BOOL; dtype++) {
        tern_buffer elements = {0};
        tern_tensor_reader reader;

        tern_tensor_reader_init(&reader, dtype, &elements);
        if (read_tensor(data, size, &reader))
            check_round_trip(&reader.type, &elements);
        tern_buffer_clear(&elements);
    }
    return 0;
}
