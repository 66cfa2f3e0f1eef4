/* Operators that pick boxes. */
#include "runtime/ops/detection.h"

#include <math.h>

#include "parsers/common/flexbuffer.h"
#include "parsers/tflite/builtins/builtin.h"

#define DEFAULT_DETECTIONS_PER_CLASS 100

static int32_t read_count(const tern_flex_map *options, const char *key, double fallback)
{
    return (int32_t)fmin(fmax(tern_flex_number(options, key, fallback), INT32_MIN), INT32_MAX);
}

static float read_real(const tern_flex_map *options, const char *key)
{
    return (float)tern_flex_number(options, key, 0);
}

static tern_value *post_process(const tflite_call *call)
{
    tern_builder *b = call->b;
    tern_flex_map options;
    tern_value *inputs[3];
    tern_value *results[4];

    if (!tern_flex_open_map(call->attrs->custom, call->attrs->custom_bytes, &options))
        return tern_builder_fail(b, TERN_BAD_MODEL, "its options are not a FlexBuffers map");

    tern_detection_attrs attrs = {
        .classes = read_count(&options, "num_classes", 0),
        .max_detections = read_count(&options, "max_detections", 0),
        .classes_per_box = read_count(&options, "max_classes_per_detection", 1),
        .min_score = read_real(&options, "nms_score_threshold"),
        .max_overlap = read_real(&options, "nms_iou_threshold"),
        .divisors = {read_real(&options, "y_scale"), read_real(&options, "x_scale"),
                     read_real(&options, "h_scale"), read_real(&options, "w_scale")},
    };
    if (read_count(&options, "use_regular_nms", false)) {
        attrs.max_per_class =
            read_count(&options, "detections_per_class", DEFAULT_DETECTIONS_PER_CLASS);
        if (attrs.max_per_class < 1)
            return tern_builder_fail(b, TERN_BAD_MODEL, "detections_per_class is %d, not 1 or more",
                                     attrs.max_per_class);
    }

    for (int i = 0; i < 3; i++) {
        const tern_type *type = &call->in[i]->type;

        inputs[i] =
            tern_dtype_size(type->dtype) == 1 ? call->in[i] : tern_tflite_real(b, call->in[i]);
    }
    tern_emit_all(b, &tern_op_detection, &attrs, 3, inputs, results);
    for (int i = 1; i < 4; i++)
        tern_tflite_set_output(call, i, results[i]);
    return results[0];
}

const tflite_builtin tern_tflite_detection[] = {
    {"TFLite_Detection_PostProcess", post_process, 3, .quant = TFLITE_MOVES},
    {.name = NULL},
};
