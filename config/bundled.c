#include "config/bundled.h"

static const unsigned char model[] = {
#include "config/model.onnx.inc"
};

static const unsigned char labels[] = {
#include "config/labels.txt.inc"
};

const tern_bundled_file tern_bundled_model = {model, sizeof model};
const tern_bundled_file tern_bundled_labels = {labels, sizeof labels};
