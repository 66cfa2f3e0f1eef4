/* Prints docs/operators.md from the registries. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "parsers/onnx/parser.h"
#include "parsers/tflite/parser.h"
#include "runtime/ops/ops.h"

enum {
    MOST_NAMES = 1024,
    PAGE_WIDTH = 100,
};

static int alphabetical(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void print_names(const char *title, const char **names, size_t count)
{
    size_t column = 0;

    qsort(names, count, sizeof *names, alphabetical);
    printf("\n## %s\n\n", title);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && strcmp(names[i], names[i - 1]) == 0)
            continue;
        if (column + 1 + strlen(names[i]) > PAGE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += (size_t)printf("%s%s", column ? " " : "", names[i]);
    }
    putchar('\n');
}

static void print_onnx(const char *title, bool default_domain)
{
    const char *names[MOST_NAMES];
    size_t count = 0;

    for (int i = 0; tern_onnx_operator_at(i).name && count < MOST_NAMES; i++) {
        if (!*tern_onnx_operator_at(i).domain == default_domain)
            names[count++] = tern_onnx_operator_at(i).name;
    }
    print_names(title, names, count);
}

int main(void)
{
    const char *names[MOST_NAMES];
    size_t count = 0;

    puts("# Operators\n\n"
         "A model that needs an operator beyond these is refused, with all the missing names at "
         "once.\n"
         "[tflite.md](tflite.md) and [onnx.md](onnx.md) give the limits. "
         "`build/tests/operators_page`\n"
         "prints this page from the registries.");
    for (; tern_tflite_operator_name((int)count) && count < MOST_NAMES; count++)
        names[count] = tern_tflite_operator_name((int)count);
    print_names("TFLite", names, count);
    print_onnx("ONNX", true);
    print_onnx("ONNX, in the domain com.microsoft", false);

    puts("\n## Core operators\n\n"
         "Both formats lower to these, which are what `tern inspect` shows and backends run.\n\n"
         "| Operator | What it does |\n| --- | --- |");
    for (int i = 0; tern_op_at(i); i++)
        printf("| `%s` | %s |\n", tern_op_at(i)->name, tern_op_at(i)->summary);
    return EXIT_SUCCESS;
}
