#include "daemon/repository/trial.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "parsers/common/npy.h"
#include "runtime/ops/elements.h"

/* Keeps an answer of all zeros from demanding exact ones. */
#define SMALLEST_NORM 1e-4

typedef struct {
    tern_signature *signature;
    int n_inputs;
    int n_outputs;
    tern_tensor **inputs;
    tern_tensor **outputs;
} trial;

typedef struct {
    char text[PATH_MAX];
} npy_path;

static npy_path path_of(const char *folder, const char *stem, int index)
{
    npy_path path;

    snprintf(path.text, sizeof path.text, "%s/%s_%d.npy", folder, stem, index);
    return path;
}

static bool exists(const char *folder, const char *stem, int index)
{
    return folder && access(path_of(folder, stem, index).text, F_OK) == 0;
}

/* The length of the difference over the length of the answer, both as vectors. */
static double relative_error(const tern_tensor *got, const tern_tensor *known, int32_t zero_point)
{
    const bool is_complex = known->type.dtype == TERN_COMPLEX64;
    const tern_dtype dtype = is_complex ? TERN_FLOAT32 : known->type.dtype;
    const int64_t count = tern_type_count(&known->type) * (is_complex ? 2 : 1);
    double difference = 0;
    double length = 0;

    for (int64_t i = 0; i < count; i++) {
        const double a = tern_load_float(got->data, dtype, i);
        const double b = tern_load_float(known->data, dtype, i);

        if (a != b && !(isnan(a) && isnan(b)))
            difference += (a - b) * (a - b);
        if (isfinite(b))
            length += (b - zero_point) * (b - zero_point);
    }
    return sqrt(difference) / fmax(sqrt(length), SMALLEST_NORM);
}

/* Class numbers are right or wrong, not near or far. */
static double share_of_mismatches(const tern_tensor *got, const tern_tensor *known)
{
    const tern_dtype dtype = known->type.dtype;
    const int64_t count = tern_type_count(&known->type);
    int64_t wrong = 0;

    for (int64_t i = 0; i < count; i++)
        wrong += tern_load_int(got->data, dtype, i) != tern_load_int(known->data, dtype, i);
    return wrong ? (double)wrong / (double)count : 0;
}

static tern_status compare(const tern_binding *binding, const tern_tensor *got,
                           const tern_tensor *known, double tolerance, tern_error *err)
{
    if (got->type.dtype != known->type.dtype || !tern_type_same_shape(&got->type, &known->type))
        return tern_fail(err, TERN_BAD_MODEL, "output '%s' is %s, but the known answer is %s",
                         binding->name, tern_type_format(&got->type).text,
                         tern_type_format(&known->type).text);

    const bool are_indices = (known->type.dtype == TERN_INT32 || known->type.dtype == TERN_INT64) &&
                             !tern_type_is_quantised(&binding->type);
    const double error = are_indices ? share_of_mismatches(got, known)
                                     : relative_error(got, known, binding->type.quant.zero_point);
    if (error <= tolerance)
        return TERN_OK;
    return tern_fail(err, TERN_BAD_MODEL,
                     "output '%s' misses the known answer by a relative error of %.3g, and "
                     "answer-tolerance is %g",
                     binding->name, error, tolerance);
}

static tern_status check_answer(const trial *run, const char *folder, int index, double tolerance,
                                tern_error *err)
{
    const npy_path path = path_of(folder, "output", index);
    tern_tensor *known;

    TERN_TRY(tern_npy_read(path.text, &known, err));

    const tern_status status = compare(tern_signature_output(run->signature, index),
                                       run->outputs[index], known, tolerance, err);
    tern_tensor_destroy(known);
    return status == TERN_OK ? TERN_OK : tern_wrap(err, status, "%s", path.text);
}

static tern_status run_known(const trial *run, const char *folder, double tolerance,
                             tern_error *err)
{
    for (int i = 0; i < run->n_inputs; i++)
        TERN_TRY(tern_npy_read(path_of(folder, "input", i).text, &run->inputs[i], err));

    const tern_status status = tern_run(run->signature, run->inputs, run->outputs, err);
    if (status != TERN_OK)
        return tern_wrap(err, status, "the trial run on %s/input_*.npy failed", folder);

    for (int i = 0; i < run->n_outputs; i++) {
        if (exists(folder, "output", i))
            TERN_TRY(check_answer(run, folder, i, tolerance, err));
    }
    if (exists(folder, "output", run->n_outputs))
        return tern_fail(err, TERN_BAD_MODEL, "there is a %s, but the model has %d outputs",
                         path_of(folder, "output", run->n_outputs).text, run->n_outputs);
    return TERN_OK;
}

/* Open sizes may have to fit together, and integers may be sizes, indices or modes. */
static bool may_need_real_inputs(const trial *run)
{
    for (int i = 0; i < run->n_inputs; i++) {
        const tern_type *type = &tern_signature_input(run->signature, i)->type;

        if (!tern_type_is_static(type) ||
            !(tern_dtype_is_float(type->dtype) || tern_type_is_quantised(type)))
            return true;
    }
    return false;
}

static tern_status run_made_up(const trial *run, bool *inconclusive, tern_error *err)
{
    tern_status status = tern_signature_sample_inputs(run->signature, run->inputs, err);

    if (status == TERN_OK)
        status = tern_run(run->signature, run->inputs, run->outputs, err);
    if (status == TERN_OK)
        return TERN_OK;
    *inconclusive =
        status != TERN_UNSUPPORTED && status != TERN_NO_MEMORY && may_need_real_inputs(run);
    return tern_wrap(err, status, "the trial run on made-up inputs failed%s",
                     *inconclusive ? " (input_<i>.npy beside the model would give it real ones)"
                                   : "");
}

static tern_status try_signature(tern_signature *signature, const char *folder, double tolerance,
                                 bool *inconclusive, tern_error *err)
{
    trial run = {
        .signature = signature,
        .n_inputs = tern_signature_input_count(signature),
        .n_outputs = tern_signature_output_count(signature),
    };

    run.inputs = calloc(run.n_inputs + run.n_outputs + 1, sizeof *run.inputs);
    if (!run.inputs)
        return tern_no_memory(err);
    run.outputs = run.inputs + run.n_inputs;

    const tern_status status = exists(folder, run.n_inputs ? "input" : "output", 0)
                                   ? run_known(&run, folder, tolerance, err)
                                   : run_made_up(&run, inconclusive, err);
    for (int i = 0; i < run.n_inputs + run.n_outputs; i++)
        tern_tensor_destroy(run.inputs[i]);
    free(run.inputs);
    return status;
}

tern_status tern_trial_run(tern_network *network, const char *folder, double tolerance,
                           bool *inconclusive, tern_error *err)
{
    TERN_TRY(
        try_signature(tern_network_signature(network, 0), folder, tolerance, inconclusive, err));
    for (int i = 1; tern_network_signature(network, i); i++) {
        tern_signature *signature = tern_network_signature(network, i);
        const tern_status status = try_signature(signature, NULL, tolerance, inconclusive, err);

        if (status != TERN_OK)
            return tern_wrap(err, status, "signature '%s'", tern_signature_name(signature));
    }
    return TERN_OK;
}
