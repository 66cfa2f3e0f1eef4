/* The kinds of servable, and a servable as its kind sees it. docs/adding-a-task.md is the guide. */
#pragma once

#include "daemon/schedule/queue.h"

/* What a servable is loaded from. Borrowed while it loads. */
typedef struct {
    tern_runtime *runtime;
    tern_mailbox *mailbox;
    const char *name;
    int64_t version;
    const tern_model_settings *settings;
    const struct Inference__ModelConfig *triton_config; /* Or NULL. */
    const char *settings_name; /* What messages call the model's own settings file. */
    bool is_for_tensors;       /* Nobody will ask for a task, so a kind need not run the network. */

    const char *folder; /* The version's. These three are NULL for a model in memory. */
    const char *file;
    /* Set in place of `file` for a folder of several networks: the message if no kind suits it. */
    const char *why_no_file;
    const char *labels_file; /* Or NULL. */
    /* Or NULL. Announce each file to it before reading or probing that, so that it is watched. */
    const tern_file_observer *observer;

    const void *bytes; /* A model in memory. */
    size_t size;
    const char *labels_text; /* Not terminated. */
    size_t labels_bytes;
} tern_model_source;

typedef struct tern_path_list {
    const char *path;
    struct tern_path_list *next;
} tern_path_list;

/* One of a servable's networks, behind a queue of its own. */
typedef struct tern_queued_network {
    tern_network *network;
    const char *path;             /* NULL for a model in memory. */
    tern_path_list *weight_files; /* Weights and vocabularies, which must match this graph. */
    tern_queue *queue;
    int n_signatures;
    tern_servable_signature *signatures;
    bool is_tried; /* Its kind has run it as its task will, so made-up inputs would add nothing. */
    struct tern_queued_network *next;
} tern_queued_network;

typedef struct tern_loaded {
    tern_servable servable; /* First, so that a servable leads back here. */
    const struct tern_kind *kind;
    tern_model_settings settings;
    struct Inference__ModelConfig *config; /* A copy of the source's, or NULL. */
    tern_region region;                    /* Lasts as long as the servable. */
    tern_queued_network *networks;
    const struct tern_sound_model *sound; /* If the first network takes a waveform. */
    void *state;                          /* The kind's. */

    int n_flows; /* The loop's. */
} tern_loaded;

struct tern_clues;

/* `suits`, `load` and `unload` may block. */
typedef struct tern_kind {
    /* Whether the model's files and settings call for this kind. */
    bool (*suits)(struct tern_clues *clues);
    /* Adds the networks, and sets the servable's fields from `format` to `tasks`. */
    tern_status (*load)(tern_loaded *loaded, const tern_model_source *source, tern_error *err);
    /* Optional: frees `state` before the networks go, also after a failed load. */
    void (*unload)(tern_loaded *loaded);
    /* On the loop: passes the request to tern_flow_start, tern_network_submit or a like function of
     * the scheduler. */
    void (*submit)(tern_request *request);
} tern_kind;

/* Fails only for a shortage. */
TERN_MUST_USE tern_status tern_kind_choose(const tern_model_source *source, const tern_kind **out,
                                           tern_error *err);

static inline tern_loaded *tern_loaded_of(tern_servable *servable)
{
    return (tern_loaded *)servable;
}
