/* What a parser makes of a file, and what defines a parser. */
#pragma once

#include "runtime/base/options.h"
#include "runtime/graph/graph.h"

/* One entry point. Its inputs and outputs are the graph's, in the graph's order. */
typedef struct {
    const char *name; /* "serving_default" if the format has no names. */
    tern_graph *graph;
    /* The names that callers use. NULL, or a NULL entry, means the value's own name. */
    const char **input_names;
    const char **output_names;
} tern_entry;

/* A named piece of the file that is not part of the computation, such as embedded labels. */
typedef struct tern_attachment {
    const char *name;
    const void *data;
    size_t bytes;
    struct tern_attachment *next;
} tern_attachment;

typedef struct {
    tern_region region; /* For all that the model points to, apart from graphs. */
    const char *format; /* "tflite" or "onnx". */
    int n_entries;      /* At least 1; the first is the default. */
    tern_entry *entries;
    tern_attachment *attachments;
    int n_graphs;
    tern_graph **graphs;
    /* Private. */
    int graphs_capacity;
} tern_model;

/* An empty source graph that the model owns, or NULL when out of memory. */
tern_graph *tern_model_add_graph(tern_model *model);
/* Copies the name and the data. */
TERN_MUST_USE tern_status tern_model_attach(tern_model *model, const char *name, const void *data,
                                            size_t bytes, tern_error *err);
/* Called on every parsed model: puts each graph in running order and drops its dead nodes, and
 * refuses cycles, values that nothing writes, and subgraphs that nest too deep or call
 * themselves. Parsers need not check these. */
TERN_MUST_USE tern_status tern_model_finish(tern_model *model, tern_error *err);
void tern_model_deinit(tern_model *model);

typedef struct {
    tern_blob *file;    /* Aligned to TERN_ALIGNMENT. A parser may slice it, or use it up. */
    const char *folder; /* Where external data may come from; NULL for a model in memory. */
    const tern_options *options;
} tern_parser_input;

typedef struct {
    bool (*recognises)(const void *data, size_t bytes);
    /* Fills a zeroed model. The caller deinitialises it, also after a failure, and adds the file's
     * name to the message. */
    tern_status (*parse)(const tern_parser_input *input, tern_model *model, tern_error *err);
} tern_parser;

/* Picks the parser by the file's content, or explains what else the file is. Defined in parsers/,
 * so that the runtime names no format. */
TERN_MUST_USE tern_status tern_parse_model(const tern_parser_input *input, tern_model *model,
                                           tern_error *err);
/* Rewrites `err` if `path` is the folder of a model in a format that Tern does not read. */
void tern_explain_folder(const char *path, tern_error *err);
