/* Parses protobuf's text format, and reads each field as every kind of value. */
#include "parsers/common/textproto.h"
#include "tests/fuzz/target.h"

static void read_fields(const tern_text_field *message)
{
    tern_error err = {0};
    int64_t whole;
    double real;
    bool truth;

    for (const tern_text_field *field = message->fields; field; field = field->next) {
        fuzz_require(field->text[field->length] == '\0', "text is terminated");
        fuzz_accepted(tern_text_int(field, &whole, &err), &err);
        fuzz_accepted(tern_text_float(field, &real, &err), &err);
        fuzz_accepted(tern_text_bool(field, &truth, &err), &err);
        read_fields(field);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tern_region region = {0};
    tern_text_field *root;
    tern_error err = {0};

    if (fuzz_accepted(tern_text_parse(&region, (const char *)data, size, &root, &err), &err))
        read_fields(root);
    tern_region_deinit(&region);
    return 0;
}
