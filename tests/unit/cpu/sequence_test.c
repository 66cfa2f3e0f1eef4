#include "tests/unit/cpu/harness.h"

#define STEPS 5

typedef struct {
    tern_recurrent_attrs attrs;
    int64_t hidden;
    int64_t state;
    unsigned present; /* Bit i for optional input i. */
} layer;

static void build_layer(tern_builder *b, const void *user, tern_value *const *in, tern_value **out)
{
    const layer *l = user;
    const int64_t width = in[0]->type.dims[2];
    const number_range small = {-0.3, 0.3};
    tern_value *inputs[TERN_RECURRENT_INPUTS] = {in[0], NULL, in[1], in[2], in[3]};

    inputs[TERN_RECURRENT_WEIGHTS] = random_constant(b, FLOATS(width, l->state), small);
    inputs[TERN_RECURRENT_BIAS] = random_constant(b, FLOATS(width), small);
    inputs[TERN_RECURRENT_PEEPHOLE] = random_constant(b, FLOATS(3, l->hidden), small);
    inputs[TERN_RECURRENT_NORM] = random_constant(b, FLOATS(width), small);
    inputs[TERN_RECURRENT_PROJECTION] = random_constant(b, FLOATS(l->state, l->hidden), small);
    inputs[TERN_RECURRENT_PROJECTION_BIAS] = random_constant(b, FLOATS(l->state), small);
    for (int i = TERN_RECURRENT_C; i < TERN_RECURRENT_INPUTS; i++) {
        if (!(l->present >> i & 1))
            inputs[i] = NULL;
    }
    tern_emit_all(b, &tern_op_recurrent, &l->attrs, TERN_RECURRENT_INPUTS, inputs, out);
}

static unsigned maybe(int input)
{
    return (unsigned)random_between(0, 1) << input;
}

static layer random_layer(tern_cell_kind cell, int64_t hidden, bool usual)
{
    const tern_unary sigmoid = {.kind = TERN_UNARY_SIGMOID};
    const tern_unary tanh = {.kind = TERN_UNARY_TANH};
    layer l = {
        .attrs = {.cell = cell, .activations = {sigmoid, tanh, tanh}},
        .hidden = hidden,
        .state = hidden,
    };

    l.present = maybe(TERN_RECURRENT_LENGTHS);
    if (usual) {
        l.present |= 1U << TERN_RECURRENT_C;
        l.attrs.cell_clip = 0.6f * (float)random_between(0, 1);
        return l;
    }
    l.present |= maybe(TERN_RECURRENT_BIAS);
    l.attrs.reverse = (int32_t)random_between(0, 1);
    l.attrs.gate_clip = (float)random_between(0, 1);
    l.attrs.reset_after_product = cell == TERN_CELL_GRU && random_between(0, 1);
    if (cell != TERN_CELL_LSTM)
        return l;

    l.present |= 1U << TERN_RECURRENT_C | maybe(TERN_RECURRENT_PEEPHOLE);
    l.present |= maybe(TERN_RECURRENT_NORM);
    l.attrs.coupled = (int32_t)random_between(0, 2);
    l.attrs.cell_clip = 0.6f * (float)random_between(0, 1);
    if (random_between(0, 1)) {
        l.present |= 1U << TERN_RECURRENT_PROJECTION | maybe(TERN_RECURRENT_PROJECTION_BIAS);
        l.state = hidden / 2 + 3;
        l.attrs.projection_clip = 0.2f * (float)random_between(0, 1);
    }
    return l;
}

START_TEST(recurrent_layers)
{
    static const char *const names[] = {"rnn", "gru", "lstm"};
    static const int64_t gates[] = {1, 3, 4};
    static const int64_t sizes[] = {5, 16, 21, 67};

    for (int round = 0; round < 28; round++) {
        const layer l = random_layer((tern_cell_kind)_i, sizes[round % 4], round % 5 == 0);
        const int64_t batch = 1 + round % 7;

        check_case(&(kernel_case){
            .name = names[_i],
            .build = build_layer,
            .user = &l,
            .n_inputs = 4,
            .n_outputs = 3,
            .inputs = {FLOATS(STEPS, batch, gates[_i] * l.hidden), FLOATS(batch, l.state),
                       FLOATS(batch, l.hidden), TYPE_OF(TERN_INT32, batch)},
            .ranges = {[3] = {round % 3 ? STEPS - 1 : 0, STEPS}},
            .tolerance = 2e-6,
            .floor = 1,
        });
    }
}
END_TEST

START_TEST(fourier_transforms)
{
    static const int64_t lengths[] = {1, 2, 3, 4, 8, 31, 60, 64, 400, 512};

    for (size_t i = 0; i < TERN_COUNT_OF(lengths); i++) {
        const int64_t parts = 1 + _i % 2;
        const tern_dft_attrs attrs = {(int32_t)(_i == 0 ? lengths[i] / 2 + 1 : lengths[i]), _i / 2};

        check_node(&tern_op_dft, &attrs,
                   (kernel_case){.inputs = {FLOATS(i % 2 ? 19 : 1, lengths[i], parts)},
                                 .tolerance = 1e-6});
    }
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, recurrent_layers, 0, TERN_CELL_LSTM + 1);
    tcase_add_loop_test(tests, fourier_transforms, 0, 4);
}
