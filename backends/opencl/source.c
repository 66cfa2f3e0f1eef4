#include "backends/opencl/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/ops/unary.h"

static const struct {
    const char *name;
    const char *text;
} files[] = {
#include "backends/opencl/kernels.inc"
};

tern_key tern_cl_sources_key(void)
{
    tern_key key = {0};

    for (size_t i = 0; i < TERN_COUNT_OF(files); i++)
        key = tern_key_add_text(key, files[i].text);
    return key;
}

tern_key tern_cl_source_key(const tern_cl_call *call, tern_cl_binding level)
{
    tern_key key = tern_key_add_int(tern_key_add_text((tern_key){0}, call->kernel), level);

    for (int i = 0; i < call->n_operands; i++) {
        key = tern_key_add_text(key, call->operand_names[i]);
        key = tern_key_add_int(key, call->operands[i].written);
    }
    for (int i = 0; i < call->n_parameters; i++) {
        const tern_cl_parameter *parameter = &call->parameters[i];

        key = tern_key_add_int(tern_key_add_text(key, parameter->name), parameter->count);
        if (parameter->text)
            key = tern_key_add_text(key, parameter->text);
        else if (parameter->binding <= level)
            key = tern_key_add_bytes(key, &call->numbers[parameter->first],
                                     (size_t)parameter->count * sizeof(int32_t));
    }
    return key;
}

/* The runtime's enums, as in unary_clamp, binary_add and dtype_int8. */
static void print_enums(FILE *out)
{
    fputs("enum {", out);
    for (int i = 0; i < TERN_UNARY_COUNT; i++)
        fprintf(out, "unary_%s = %d, ", tern_unary_name((tern_unary_kind)i), i);
    for (int i = 0; i < TERN_BINARY_COUNT; i++)
        fprintf(out, "binary_%s = %d, ", tern_binary_name((tern_binary_kind)i), i);
    for (int i = 0; i < TERN_DTYPE_COUNT; i++)
        fprintf(out, "dtype_%s = %d, ", tern_dtype_name((tern_dtype)i), i);
    fputs("};\n", out);
}

/* launch.c fills this struct. */
static void print_arguments(FILE *out, const tern_cl_call *call, tern_cl_binding level)
{
    fputs("typedef struct { ulong start; int pitch; int row_length; } view;\n", out);
    fputs("typedef struct {\n", out);
    for (int i = 0; i < call->n_operands; i++)
        fprintf(out, "view %s;\n", call->operand_names[i]);
    for (int i = 0; i < call->n_parameters; i++) {
        const tern_cl_parameter *parameter = &call->parameters[i];

        if (parameter->binding <= level)
            continue;
        if (parameter->is_list)
            fprintf(out, "int %s[%d];\n", parameter->name, parameter->count);
        else
            fprintf(out, "int %s;\n", parameter->name);
    }
    fputs("} arguments;\n#define OPERANDS ", out);
    for (int i = 0; i < call->n_operands; i++)
        fprintf(out, "global %suchar *restrict %s_memory, ",
                call->operands[i].written ? "" : "const ", call->operand_names[i]);
    fputs("const arguments args\n#define PASS_OPERANDS ", out);
    for (int i = 0; i < call->n_operands; i++)
        fprintf(out, "%s_memory, ", call->operand_names[i]);
    fputs("args\n", out);
}

static void print_parameter(FILE *out, const tern_cl_call *call, const tern_cl_parameter *parameter,
                            tern_cl_binding level)
{
    const int32_t *numbers = &call->numbers[parameter->first];

    if (parameter->text) {
        fprintf(out, "#define %s %s\n", parameter->name, parameter->text);
    } else if (parameter->binding > level) {
        fprintf(out, "#define %s args.%s\n", parameter->name, parameter->name);
    } else if (parameter->is_list) {
        fprintf(out, "constant int %s[] = {", parameter->name);
        for (int i = 0; i < parameter->count; i++)
            fprintf(out, "%d, ", numbers[i]);
        fputs("};\n", out);
    } else if (numbers[0] == INT32_MIN) {
        fprintf(out, "#define %s INT_MIN\n", parameter->name); /* Its digits would make a long. */
    } else {
        fprintf(out, "#define %s (%d)\n", parameter->name, numbers[0]);
    }
}

/* `name` ends at a dot or with the string. Each file that it includes is printed in its place. */
static void print_file(FILE *out, const char *name)
{
    static const char directive[] = "#include \"";
    const size_t length = strcspn(name, ".");

    for (size_t i = 0; i < TERN_COUNT_OF(files); i++) {
        if (strncmp(files[i].name, name, length) != 0 || files[i].name[length])
            continue;
        for (const char *line = files[i].text; *line; line = strchr(line, '\n') + 1) {
            if (strncmp(line, directive, strlen(directive)) == 0)
                print_file(out, line + strlen(directive));
            else
                fwrite(line, 1, strcspn(line, "\n") + 1, out);
        }
    }
}

char *tern_cl_source(const tern_cl_call *call, tern_cl_binding level)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);

    if (!out)
        return NULL;
    fprintf(out, "#define SPECIALISED %d\n", level == TERN_CL_SHAPE);
    fprintf(out, "#define HAS_FORM %d\n", level >= TERN_CL_FORM);
    print_enums(out);
    print_arguments(out, call, level);
    for (int i = 0; i < call->n_parameters; i++)
        print_parameter(out, call, &call->parameters[i], level);
    print_file(out, "common");
    print_file(out, call->kernel);

    const bool failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}
