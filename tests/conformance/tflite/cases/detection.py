import numpy as np
from flatbuffers import flexbuffers

from ..case import case


def drop_unused_rows(g, outputs, rows_per_box):
    """LiteRT leaves the rows after the last detection unwritten."""
    boxes, classes, scores, count = outputs
    used = g.op("MUL", [count, g.const(rows_per_box, "float32")], g.tensor("float32"), "Mul")
    used = g.op("CAST", [used], g.tensor("int32"))
    size = g.op("CONCATENATION", [g.const([1]), used], g.tensor("int32"), "Concatenation")
    kept = [
        g.op("SLICE", [x, g.const([0, 0]), size], g.tensor("float32")) for x in (classes, scores)
    ]
    size = g.op("CONCATENATION", [size, g.const([4])], g.tensor("int32"), "Concatenation")
    return [g.op("SLICE", [boxes, g.const([0, 0, 0]), size], g.tensor("float32")), *kept, count]


@case("TFLite_Detection_PostProcess", ("float32", "uint8"), seeds=12)
def post_process(g, name):
    anchors, classes, regular = g.int(20, 200), g.pick(1, 3, 20, 37), g.flag()
    # LiteRT's order of equal scores is only defined for a box's best class.
    per_box = 1 if regular or g.pick(True, g.is_quantised) else min(classes, 2)
    options = {
        "num_classes": classes,
        "max_detections": g.int(1, 30),
        "max_classes_per_detection": per_box,
        "use_regular_nms": regular,
        "nms_score_threshold": g.pick(1e-8, 0.5, 0.9),
        "nms_iou_threshold": g.rng.uniform(0.2, 0.7),
        **{f"{axis}_scale": g.rng.uniform(4, 10) for axis in "yxhw"},
    }
    if g.flag():
        options["detections_per_class"] = g.int(1, 5)
    inputs = [
        g.input([1, anchors, 4 if g.pick(True, g.is_quantised) else 6]),
        g.input([1, anchors, classes + g.int(0, 1)], 0, 1),
        g.values([anchors, 4], 0.2, 0.8),
    ]
    outputs = [g.tensor("float32") for _ in range(4)]
    return drop_unused_rows(
        g, g.op(name, inputs, outputs, custom=flexbuffers.Dumps(options)), per_box
    )


@case("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", seeds=8)
def non_max_suppression(g, name):
    count = g.int(1, 60)
    corners = g.rng.uniform(0, 1, (count, 2))
    boxes = np.hstack([corners, corners + g.rng.uniform(-0.2, 0.7, (count, 2))])
    inputs = [g.feed(boxes, "float32"), g.input([count], 0, 1), g.ints(g.int(1, 40))]
    inputs += [g.ints(g.rng.uniform(0.1, 0.7), "float32"), g.ints(g.pick(0, 0.4), "float32")]
    outputs = [g.tensor("int32"), g.tensor("int32")]
    if name.endswith("V5"):
        inputs.append(g.const(g.pick(0, 0.5), "float32"))
        outputs.insert(1, g.result())
    return g.op(name, inputs, outputs)
