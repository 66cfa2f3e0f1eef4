/* Server reflection, from the descriptors that protoc made of api/proto. */
#include "api/grpc/methods.h"
#include "api/proto/reflection.pb-c.h"

typedef Grpc__Reflection__V1__ServerReflectionRequest question;
typedef Grpc__Reflection__V1__ServerReflectionResponse answer;
typedef Grpc__Reflection__V1__FileOutline outline;

typedef struct {
    Grpc__Reflection__V1__FileSet *set;
    outline **outlines; /* One for each file of the set. */
} catalogue;

static tern_status open_catalogue(tern_call *call, catalogue *out, tern_error *err)
{
    static const unsigned char descriptors[] = {
#include "api/proto/descriptors.inc"
    };

    TERN_TRY(tern_message_unpack(call, &grpc__reflection__v1__file_set__descriptor, descriptors,
                                 sizeof descriptors, &out->set, err));
    out->outlines = tern_call_alloc(call, out->set->n_file, sizeof *out->outlines);
    if (!out->outlines)
        return tern_call_no_memory(call, err);
    for (size_t i = 0; i < out->set->n_file; i++)
        TERN_TRY(tern_message_unpack(call, &grpc__reflection__v1__file_outline__descriptor,
                                     out->set->file[i].data, out->set->file[i].len,
                                     &out->outlines[i], err));
    return TERN_OK;
}

/* What follows `scope` and its dot in `symbol`, or NULL if it is not in that scope. */
static const char *within(const char *symbol, const char *scope)
{
    const size_t length = strlen(scope);

    if (strncmp(symbol, scope, length) != 0 || (symbol[length] && symbol[length] != '.'))
        return NULL;
    return symbol + length + (symbol[length] == '.');
}

static bool is_within_any(const char *symbol, Grpc__Reflection__V1__SymbolOutline *const *scopes,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (within(symbol, scopes[i]->name))
            return true;
    }
    return false;
}

static bool defines(const outline *file, const char *symbol)
{
    const char *local = within(symbol, file->package);

    return local && (is_within_any(local, file->message_type, file->n_message_type) ||
                     is_within_any(local, file->enum_type, file->n_enum_type) ||
                     is_within_any(local, file->service, file->n_service));
}

static bool imports(const outline *file, const outline *other)
{
    for (size_t i = 0; i < file->n_dependency; i++) {
        if (strcmp(file->dependency[i], other->name) == 0)
            return true;
    }
    return false;
}

/* The file and those that it imports, which import nothing themselves. */
static bool give_file(tern_call *call, const catalogue *known, size_t index, answer *out)
{
    ProtobufCBinaryData *files = tern_call_alloc(call, known->set->n_file, sizeof *files);
    size_t count = 0;

    out->file_descriptor_response =
        tern_message_create(call, &grpc__reflection__v1__file_descriptor_response__descriptor);
    if (!files || !out->file_descriptor_response)
        return false;
    files[count++] = known->set->file[index];
    for (size_t i = 0; i < known->set->n_file; i++) {
        if (imports(known->outlines[index], known->outlines[i]))
            files[count++] = known->set->file[i];
    }
    out->file_descriptor_response->n_file_descriptor_proto = count;
    out->file_descriptor_response->file_descriptor_proto = files;
    return true;
}

static bool give_services(tern_call *call, const catalogue *known, answer *out)
{
    Grpc__Reflection__V1__ListServiceResponse *list =
        tern_message_create(call, &grpc__reflection__v1__list_service_response__descriptor);
    size_t count = 0;

    if (!list)
        return false;
    for (size_t i = 0; i < known->set->n_file; i++)
        count += known->outlines[i]->n_service;
    list->service =
        tern_message_create_list(call, &grpc__reflection__v1__service_response__descriptor, count);
    for (size_t i = 0; list->service && i < known->set->n_file; i++) {
        const outline *file = known->outlines[i];

        for (size_t j = 0; j < file->n_service; j++) {
            char *name = tern_call_format(call, "%s.%s", file->package, file->service[j]->name);

            if (!name)
                return false;
            list->service[list->n_service++]->name = name;
        }
    }
    out->list_services_response = list;
    return list->service != NULL;
}

/* No type has extensions. */
static bool give_extensions(tern_call *call, char *type, answer *out)
{
    out->all_extension_numbers_response =
        tern_message_create(call, &grpc__reflection__v1__extension_number_response__descriptor);
    if (!out->all_extension_numbers_response)
        return false;
    out->all_extension_numbers_response->base_type_name = type;
    return true;
}

static bool give_not_found(tern_call *call, answer *out)
{
    out->error_response =
        tern_message_create(call, &grpc__reflection__v1__error_response__descriptor);
    if (!out->error_response)
        return false;
    out->error_response->error_code = tern_outcome_grpc(TERN_NOT_FOUND);
    out->error_response->error_message = "there is no such file, symbol or extension";
    return true;
}

#define ASKS(request, field)                                                                       \
    ((request)->question_case == GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__QUESTION_##field)

static bool give_answer(tern_call *call, const catalogue *known, const question *in, answer *out)
{
    if (ASKS(in, LIST_SERVICES))
        return give_services(call, known, out);
    for (size_t i = 0; i < known->set->n_file; i++) {
        const outline *file = known->outlines[i];

        if ((ASKS(in, FILE_BY_FILENAME) && strcmp(file->name, in->file_by_filename) == 0) ||
            (ASKS(in, FILE_CONTAINING_SYMBOL) && defines(file, in->file_containing_symbol)))
            return give_file(call, known, i, out);
        if (ASKS(in, ALL_EXTENSION_NUMBERS_OF_TYPE) &&
            defines(file, in->all_extension_numbers_of_type))
            return give_extensions(call, in->all_extension_numbers_of_type, out);
    }
    return give_not_found(call, out);
}

static tern_status reflect(tern_call *call, const void *in, void *out, tern_error *err)
{
    question *request = (question *)in;
    answer *response = out;
    catalogue known;

    TERN_TRY(open_catalogue(call, &known, err));
    response->valid_host = request->host;
    response->original_request = request;
    return give_answer(call, &known, request, response) ? TERN_OK : tern_call_no_memory(call, err);
}

const tern_operation tern_reflection_info = {
    .request = &grpc__reflection__v1__server_reflection_request__descriptor,
    .response = &grpc__reflection__v1__server_reflection_response__descriptor,
    .run = reflect,
};
