/* TensorFlow Serving's warm-up requests. The first for each signature is kept in the model's
 * metadata, and becomes the inputs of its trial run.
 *
 * A record of the file is a 64-bit length, its checksum, the data, and the data's checksum. */
#include "parsers/common/side_file.h"
#include "parsers/tensorflow/crc32c.h"
#include "parsers/tensorflow/reader.h"
#include "runtime/base/tensor.h"
#include "runtime/network/signature.h"

enum {
    HEAD_BYTES = sizeof(uint64_t) + sizeof(uint32_t),
    FRAME_BYTES = HEAD_BYTES + sizeof(uint32_t),
    PREDICT_LOG_FIELD = 6,
    REQUEST_FIELD = 1,
    SPEC_FIELD = 1,
    SIGNATURE_NAME_FIELD = 3,
};

static tern_error metadata_key(const char *signature)
{
    tern_error key;

    tern_error_set(&key, "warm_up_request.%s", signature);
    return key;
}

static bool is_followed_by_checksum(const uint8_t *data, size_t bytes)
{
    const uint32_t checksum = tern_tf_checksum(data, bytes);

    return memcmp(data + bytes, &checksum, sizeof checksum) == 0;
}

static bool take_record(tern_wire_span *rest, tern_wire_span *record)
{
    uint64_t bytes;

    if (tern_wire_bytes(*rest) < FRAME_BYTES || !is_followed_by_checksum(rest->start, sizeof bytes))
        return false;
    memcpy(&bytes, rest->start, sizeof bytes);
    if (bytes > tern_wire_bytes(*rest) - FRAME_BYTES)
        return false;
    *record = tern_wire_whole(rest->start + HEAD_BYTES, bytes);
    rest->start += FRAME_BYTES + bytes;
    return is_followed_by_checksum(record->start, bytes);
}

/* Empty if it is absent. */
static tern_wire_span field_of(tern_wire_span message, uint64_t number)
{
    tern_wire_tally found;

    if (tern_wire_count(message, number, &found) && found.count > 0)
        return found.last;
    return (tern_wire_span){message.start, message.start};
}

static tern_status keep_request(tf_reader *reader, tern_wire_span record, bool *is_kept)
{
    const tern_wire_span request = field_of(field_of(record, PREDICT_LOG_FIELD), REQUEST_FIELD);
    tern_wire_span name = field_of(field_of(request, SPEC_FIELD), SIGNATURE_NAME_FIELD);
    tern_model *model = reader->model;

    if (tern_wire_bytes(name) == 0)
        name = tern_wire_whole(TF_DEFAULT_SIGNATURE, strlen(TF_DEFAULT_SIGNATURE));
    for (int i = 0; i < model->n_entries && tern_wire_bytes(request) > 0; i++) {
        const char *signature = model->entries[i].name;

        if (is_kept[i] || strlen(signature) != tern_wire_bytes(name) ||
            memcmp(signature, name.start, tern_wire_bytes(name)) != 0)
            continue;
        is_kept[i] = true;
        return tern_model_attach(model, metadata_key(signature).text, request.start,
                                 tern_wire_bytes(request), reader->err);
    }
    return TERN_OK;
}

static tern_status keep_requests(tf_reader *reader, const tern_blob *file)
{
    tern_wire_span rest = tern_wire_whole(file->data, file->bytes);
    tern_wire_span record;
    bool *is_kept;

    TERN_TRY(tern_tf_alloc(reader, (size_t)reader->model->n_entries, sizeof *is_kept, &is_kept));
    while (tern_wire_bytes(rest) > 0) {
        if (!take_record(&rest, &record))
            return tern_fail(reader->err, TERN_BAD_MODEL, "is truncated, damaged or compressed");
        TERN_TRY(keep_request(reader, record, is_kept));
    }
    return TERN_OK;
}

tern_status tern_tf_read_warm_up(tf_reader *reader)
{
    tern_blob *file = NULL;

    if (!reader->input->path)
        return TERN_OK;

    tern_status status = tern_side_file_read(reader->input, TERN_WARM_UP_FILE, 0, TERN_WHOLE_FILE,
                                             &file, reader->err);
    if (status == TERN_NOT_FOUND)
        return TERN_OK;
    if (status == TERN_OK)
        status = keep_requests(reader, file);
    tern_blob_release(file);
    return status == TERN_OK ? status : tern_wrap(reader->err, status, TERN_WARM_UP_FILE);
}

static tern_status fill_tensor(tern_tensor *tensor, const tern_blob *blob, tern_error *err)
{
    if (tensor->type.dtype != TERN_STRING) {
        memcpy(tensor->data, blob->data, blob->bytes);
        return TERN_OK;
    }
    for (int64_t i = 0; i < tern_type_count(&tensor->type); i++) {
        const tern_chars text = tern_string_read(((const tern_string *)blob->data)[i]);

        TERN_TRY(tern_tensor_set_string(tensor, i, text.data, text.bytes, err));
    }
    return TERN_OK;
}

/* The last listed string may stand for many more. */
static tern_status check_repeats(const tf_tensor_proto *proto, int64_t count, int64_t max_bytes,
                                 tern_error *err)
{
    const int64_t repeats = count - (int64_t)proto->n_string_val;

    if (proto->n_string_val > 0 && repeats > 0 &&
        (int64_t)proto->string_val[proto->n_string_val - 1].len > max_bytes / repeats)
        return tern_fail(err, TERN_LIMIT, "its strings are more than max-tensor-bytes");
    return TERN_OK;
}

static tern_status make_tensor(tern_protobuf *decoder, const tf_tensor_proto *proto,
                               int64_t max_bytes, tern_tensor **out, tern_error *err)
{
    tern_blob *blob = NULL;
    tern_type type;

    TERN_TRY(tern_tf_read_type(proto->dtype, proto->tensor_shape, &type, err));
    TERN_TRY(tern_type_check(&type, max_bytes, err));
    TERN_TRY(check_repeats(proto, tern_type_count(&type), max_bytes, err));
    TERN_TRY(tern_tensor_create(type.dtype, type.rank, type.dims, out, err));

    tern_status status = tern_tf_read_data(decoder, proto, &type, &decoder->region, &blob, err);
    if (status == TERN_OK)
        status = fill_tensor(*out, blob, err);
    tern_blob_release(blob);
    return status;
}

static const tf_tensor_proto *find_tensor(const Tern__Tf__Request *request, const char *name)
{
    for (size_t i = 0; i < request->n_inputs; i++) {
        if (strcmp(request->inputs[i]->key, name) == 0)
            return request->inputs[i]->value;
    }
    return NULL;
}

/* Such a file cannot be decoded here. */
static bool has_image_file(const Tern__Tf__Request *request, const tern_signature *signature)
{
    for (int i = 0; i < tern_signature_input_count(signature); i++) {
        const tern_binding *input = tern_signature_input(signature, i);
        const tf_tensor_proto *tensor = find_tensor(request, input->name);

        if (tensor && tensor->dtype == TERN__TF__TYPE__DT_STRING &&
            input->type.dtype != TERN_STRING)
            return true;
    }
    return false;
}

static tern_status read_inputs(tern_protobuf *decoder, const tern_signature *signature,
                               const tern_attachment *kept, tern_tensor **inputs, bool *found,
                               tern_error *err)
{
    const int64_t max_bytes = tern_signature_options(signature)->max_tensor_bytes;
    const Tern__Tf__Request *request = tern_protobuf_unpack(
        decoder, &tern__tf__request__descriptor, tern_wire_whole(kept->data, kept->bytes));

    TERN_TRY(decoder->status);
    if (!request)
        return tern_fail(err, TERN_BAD_MODEL, "a request is damaged");
    *found = !has_image_file(request, signature);
    for (int i = 0; *found && i < tern_signature_input_count(signature); i++) {
        const char *name = tern_signature_input(signature, i)->name;
        const tf_tensor_proto *proto = find_tensor(request, name);

        if (!proto)
            return tern_fail(err, TERN_BAD_MODEL, "a request lacks the input '%s'", name);
        TERN_TRY(make_tensor(decoder, proto, max_bytes, &inputs[i], err));
    }
    return TERN_OK;
}

tern_status tern_signature_warm_up_inputs(const tern_signature *signature, tern_tensor **inputs,
                                          bool *found, tern_error *err)
{
    const tern_attachment *kept = tern_model_attachment(tern_network_model(signature->network),
                                                        metadata_key(signature->name).text);
    tern_protobuf decoder;

    *found = false;
    if (!kept)
        return TERN_OK;
    tern_protobuf_init(&decoder, kept->bytes, tern_signature_options(signature)->max_model_bytes,
                       err);

    const tern_status status = read_inputs(&decoder, signature, kept, inputs, found, err);
    tern_protobuf_deinit(&decoder);
    return status == TERN_OK ? status : tern_wrap(err, status, TERN_WARM_UP_FILE);
}
