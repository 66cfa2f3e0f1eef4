/* Taking a command line apart. */
#pragma once

#include "runtime/base/status.h"

typedef struct {
    int count;
    char **words;
    /* Private. */
    int next;
    bool flags_ended;
    const char *attached;
} tern_arguments;

typedef struct {
    char name[128];   /* Without its dashes; empty for a plain argument. "-h" reads as "help". */
    const char *word; /* The whole argument, as typed. */
} tern_flag;

/* False at the end. After "--" every argument is a plain one. */
bool tern_arguments_next(tern_arguments *arguments, tern_flag *flag);
/* The value of the flag just read: what follows its "=", or else the next argument. */
TERN_MUST_USE tern_status tern_arguments_value(tern_arguments *arguments, const tern_flag *flag,
                                               const char **value, tern_error *err);
/* The same for a switch, which takes a value only after "=" and is "true" without one. */
const char *tern_arguments_switch(const tern_arguments *arguments);

/* Finds the valid name nearest to a mistyped one. Set `typed`, offer each name, and read `best`,
 * which stays NULL if none is near. */
typedef struct {
    const char *typed;
    const char *best;
    /* Private. */
    size_t distance;
} tern_suggestion;

void tern_suggestion_offer(tern_suggestion *suggestion, const char *name);
