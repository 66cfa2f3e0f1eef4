/* A step in the making: a list of launches. */
#pragma once

#include "backends/opencl/launch.h"

/* A part of a concatenation, which needs no copy if it is in place already. */
typedef struct {
    int index; /* In the frame. */
    int whole_index;
    int64_t row; /* Where it belongs. */
    int64_t column;
    size_t element_bytes; /* 0 for any other launch. */
} tern_cl_part;

typedef struct tern_cl_stage {
    tern_cl_launch *launch;
    tern_cl_part part;
    struct tern_cl_stage *next;
} tern_cl_stage;

typedef struct {
    tern_cl_device *device;
    tern_compiler *compiler;
    const char *name; /* For profiles: by default the first kernel's. */
    size_t scratch_bytes;
    tern_cl_stage *first;
    tern_cl_stage *last;
} tern_cl_step;

/* Declare an operand, as tern_step_read and tern_step_write do. A NULL value is absent. */
tern_cl_operand tern_cl_read(tern_cl_step *step, tern_value *value, unsigned flags);
tern_cl_operand tern_cl_write(tern_cl_step *step, tern_value *value, unsigned flags);
/* The flags for a kernel that follows the pitch, and takes `width` (1 or 4) elements at once. */
unsigned tern_cl_flags(const tern_value *value, int width);

/* Gives `weights`, whose bytes are set, its memory, as tern_step_device_weights does. */
TERN_MUST_USE tern_status tern_cl_pack(tern_cl_step *step, tern_key key,
                                       tern_status (*fill)(void *user, void *packed,
                                                           tern_error *err),
                                       void *user, tern_cl_operand *weights, tern_error *err);
TERN_MUST_USE tern_status tern_cl_step_add(tern_cl_step *step, const tern_cl_call *call,
                                           tern_error *err);
/* Hands the step to the planner. */
void tern_cl_step_end(tern_cl_step *step);
