/* Gives each value one place in each memory space that uses it, and moves it there once. */
#include "runtime/base/list.h"
#include "runtime/plan/stages.h"

typedef struct {
    tern_place *in[TERN_MAX_SPACES];
    unsigned filled; /* Bit i: the place in space i has the data. */
    int home;        /* The space where it is made. */
} whereabouts;

typedef struct {
    tern_plan *plan;
    whereabouts *values; /* By value id. */
    tern_step *steps;
    int n_steps;
    int steps_capacity;
    unsigned downloading; /* Bit i: the host must wait for space i before it goes on. */
    unsigned busy;        /* Bit i: space i has work that nobody has waited for. */
} scheduler;

static tern_place *place_of(scheduler *s, const tern_value *value, int space)
{
    tern_place **place = &s->values[value->id].in[space];

    if (*place)
        return *place;
    *place = tern_plan_alloc(s->plan, 1, sizeof **place);
    if (*place)
        **place = (tern_place){
            .value = value,
            .space = space,
            .base = space,
            .handle.pitch = tern_type_row_length(&value->type),
            .in_arena = true,
            .first = INT_MAX,
        };
    return *place;
}

static tern_status append(scheduler *s, const tern_step *step, tern_error *err)
{
    if (!tern_list_reserve(&s->steps, &s->steps_capacity, s->n_steps + 1, sizeof *step))
        return tern_no_memory(err);
    s->steps[s->n_steps++] = *step;
    if (step->n_operands > s->plan->most_operands)
        s->plan->most_operands = step->n_operands;
    if (step->space != TERN_HOST)
        s->busy |= 1u << step->space;
    return TERN_OK;
}

static tern_status wait_for(scheduler *s, unsigned spaces, tern_error *err)
{
    for (int space = 1; spaces >> space; space++) {
        const tern_step wait = {
            .kind = TERN_STEP_WAIT,
            .kernel = "wait",
            .space = space,
            .device = tern_planner_device(s->plan->planner, space),
        };

        if (spaces >> space & 1)
            TERN_TRY(append(s, &wait, err));
    }
    s->downloading &= ~spaces;
    s->busy &= ~spaces;
    return TERN_OK;
}

/* One of the two spaces is the host's. */
static tern_status transfer(scheduler *s, tern_value *value, int from, int to, tern_error *err)
{
    const int space = from == TERN_HOST ? to : from;
    const tern_step step = {
        .kind = from == TERN_HOST ? TERN_STEP_UPLOAD : TERN_STEP_DOWNLOAD,
        .kernel = from == TERN_HOST ? "upload" : "download",
        .space = space,
        .device = tern_planner_device(s->plan->planner, space),
        .n_operands = 2,
        .operands = tern_plan_alloc(s->plan, 2, sizeof(tern_operand)),
    };
    tern_place *source = place_of(s, value, from);
    tern_place *target = place_of(s, value, to);

    if (!step.operands || !source || !target)
        return tern_no_memory(err);
    step.operands[0] = (tern_operand){.value = value, .place = source};
    step.operands[1] = (tern_operand){.value = value, .place = target, .written = true};
    source->dense_only = true;
    target->dense_only = true;
    s->values[value->id].filled |= 1u << to;
    if (to == TERN_HOST)
        s->downloading |= 1u << from;
    return append(s, &step, err);
}

static tern_status bring(scheduler *s, tern_value *value, int space, tern_error *err)
{
    const whereabouts *where = &s->values[value->id];

    if (where->filled >> space & 1)
        return TERN_OK;
    if (!where->filled)
        return tern_fail(err, TERN_FAILED, "tensor '%s' is read before any step writes it",
                         value->name);
    if (!(where->filled >> TERN_HOST & 1))
        TERN_TRY(transfer(s, value, where->home, TERN_HOST, err));
    if (space == TERN_HOST)
        return TERN_OK;
    TERN_TRY(wait_for(s, s->downloading, err));
    return transfer(s, value, TERN_HOST, space, err);
}

static tern_status schedule(scheduler *s, const tern_step *step, tern_error *err)
{
    for (int i = 0; i < step->n_operands; i++) {
        tern_operand *operand = &step->operands[i];

        if (!operand->value || operand->place)
            continue;
        if (operand->written) {
            s->values[operand->value->id].filled = 1u << step->space;
            s->values[operand->value->id].home = step->space;
        }
        TERN_TRY(bring(s, operand->value, step->space, err));
        operand->place = place_of(s, operand->value, step->space);
        if (!operand->place)
            return tern_no_memory(err);
        operand->place->dense_only |= !(operand->flags & TERN_STRIDED);
        operand->place->in_fours |= (operand->flags & TERN_IN_FOURS) != 0;
    }
    TERN_TRY(wait_for(s, s->downloading, err));
    return append(s, step, err);
}

static tern_status bind(scheduler *s, const tern_value *value, int base, tern_error *err)
{
    tern_place *place = place_of(s, value, TERN_HOST);

    if (!place)
        return tern_no_memory(err);
    place->base = base;
    place->in_arena = false;
    return TERN_OK;
}

static tern_status schedule_all(scheduler *s, tern_error *err)
{
    tern_plan *plan = s->plan;
    const tern_graph *graph = plan->trace.graph;

    for (int i = 0; i < graph->n_inputs; i++) {
        TERN_TRY(bind(s, graph->inputs[i], tern_plan_input_base(i), err));
        s->values[graph->inputs[i]->id].filled = 1u << TERN_HOST;
    }
    for (int i = 0; i < graph->n_outputs; i++) {
        if (plan->exports[i].kind == TERN_EXPORT_WRITTEN)
            TERN_TRY(bind(s, graph->outputs[i], tern_plan_output_base(plan, i), err));
    }
    for (int i = 0; i < plan->n_steps; i++)
        TERN_TRY(schedule(s, &plan->steps[i], err));
    for (int i = 0; i < graph->n_outputs; i++) {
        if (plan->exports[i].kind == TERN_EXPORT_WRITTEN)
            TERN_TRY(bring(s, graph->outputs[i], TERN_HOST, err));
    }
    TERN_TRY(wait_for(s, s->busy, err));
    if (s->n_steps == plan->n_steps)
        return TERN_OK;

    plan->n_steps = s->n_steps;
    plan->steps = tern_region_copy(&plan->trace.graph->region, s->steps,
                                   (size_t)s->n_steps * sizeof *s->steps);
    return plan->steps ? TERN_OK : tern_no_memory(err);
}

tern_status tern_plan_add_transfers(tern_plan *plan, tern_error *err)
{
    scheduler s = {
        .plan = plan,
        .values = calloc((size_t)plan->trace.graph->n_values + 1, sizeof(whereabouts)),
    };
    const tern_status status = s.values ? schedule_all(&s, err) : tern_no_memory(err);

    free(s.values);
    free(s.steps);
    return status;
}
