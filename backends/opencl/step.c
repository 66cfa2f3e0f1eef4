#include "backends/opencl/step.h"

#include "runtime/base/numbers.h"

static tern_cl_operand in_frame(int index, const tern_value *value, bool written)
{
    return (tern_cl_operand){
        .place = TERN_CL_IN_FRAME,
        .index = index,
        .bytes = tern_type_bytes(&value->type),
        .row_length = (int32_t)tern_type_row_length(&value->type),
        .written = written,
    };
}

tern_cl_operand tern_cl_read(tern_cl_step *step, tern_value *value, unsigned flags)
{
    if (!value)
        return (tern_cl_operand){.place = TERN_CL_ABSENT};
    return in_frame(tern_step_read(step->compiler, value, flags), value, false);
}

tern_cl_operand tern_cl_write(tern_cl_step *step, tern_value *value, unsigned flags)
{
    return in_frame(tern_step_write(step->compiler, value, flags), value, true);
}

unsigned tern_cl_flags(const tern_value *value, int width)
{
    if (!value || width == 1)
        return TERN_STRIDED;
    return TERN_IN_FOURS | (tern_type_row_length(&value->type) % 4 == 0 ? TERN_STRIDED : 0);
}

tern_status tern_cl_pack(tern_cl_step *step, tern_key key,
                         tern_status (*fill)(void *user, void *packed, tern_error *err), void *user,
                         tern_cl_operand *weights, tern_error *err)
{
    void *memory;

    TERN_TRY(
        tern_step_device_weights(step->compiler, key, weights->bytes, fill, user, &memory, err));
    weights->place = TERN_CL_IN_WEIGHTS;
    weights->memory = memory;
    return TERN_OK;
}

static void destroy_launch(void *launch)
{
    tern_cl_launch_destroy(launch);
}

tern_status tern_cl_step_add(tern_cl_step *step, const tern_cl_call *call, tern_error *err)
{
    tern_cl_stage *stage = tern_step_alloc(step->compiler, 1, sizeof *stage);

    if (!stage)
        return tern_no_memory(err);
    TERN_TRY(tern_cl_launch_create(step->device, call, tern_cl_level(step->device), &stage->launch,
                                   err));
    tern_step_on_destroy(step->compiler, destroy_launch, stage->launch);
    if (step->last)
        step->last->next = stage;
    else
        step->first = stage;
    step->last = stage;
    if (!step->name)
        step->name = call->kernel;
    for (int i = 0; i < call->n_operands; i++) {
        const tern_cl_operand *operand = &call->operands[i];

        if (operand->place == TERN_CL_IN_SCRATCH)
            step->scratch_bytes = (size_t)tern_max((int64_t)step->scratch_bytes,
                                                   (int64_t)(operand->offset + operand->bytes));
    }
    return TERN_OK;
}

static bool is_in_place(const tern_cl_part *where, const tern_frame *frame)
{
    const tern_handle *part = &frame->operands[where->index];
    const tern_handle *whole = &frame->operands[where->whole_index];
    const size_t distance = (size_t)(where->row * whole->pitch + where->column);

    return part->memory == whole->memory &&
           part->offset == whole->offset + distance * where->element_bytes;
}

static tern_status run(const void *params, const tern_frame *frame, tern_error *err)
{
    for (const tern_cl_stage *stage = params; stage; stage = stage->next) {
        if (!stage->part.element_bytes || !is_in_place(&stage->part, frame))
            TERN_TRY(tern_cl_launch_enqueue(stage->launch, frame, err));
    }
    return TERN_OK;
}

void tern_cl_step_end(tern_cl_step *step)
{
    tern_step_set_scratch(step->compiler, step->scratch_bytes);
    tern_step_set(step->compiler, step->name, run, step->first);
}
