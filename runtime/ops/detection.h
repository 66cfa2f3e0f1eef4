/* The last step of an SSD detector: from anchors' scores and offsets to a short list of boxes. */
#pragma once

#include "runtime/graph/op.h"

/* (encodings [B, N, 4 or more], scores [B, N, classes or 1 + classes], anchors [N, 4]) ->
 * float32 (boxes [B, R, 4], classes [B, R], scores [B, R], count [B]).
 *
 * Inputs are float32 or quantised bytes. Encodings and anchors are (y, x, height, width), boxes are
 * (top, left, bottom, right). An extra score is the background's, and comes first. R is
 * max_detections * classes_per_box; unused rows are 0. */
extern const tern_op tern_op_detection;
typedef struct {
    int32_t classes;
    int32_t max_detections;
    int32_t classes_per_box;
    /* Above 0, each class is suppressed on its own and keeps at most this many boxes. At 0, boxes
     * compete by their best class, and each that is kept gets classes_per_box rows. */
    int32_t max_per_class;
    float min_score;
    float max_overlap;
    float divisors[4]; /* Of the encodings. */
} tern_detection_attrs;
