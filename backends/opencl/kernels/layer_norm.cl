/* Normalises rows. The variance is a second pass, so that a large mean does not drown it. */
#include "lines.cl"

KERNEL layer_norm(OPERANDS)
{
    local float shared[GROUP];
    const line l = find_line(args);
    global const float *row = INPUT(float, x) + l.number * args.x.pitch;
    global float *out = OUTPUT(float, y) + l.number * args.y.pitch;
    float total = 0;
    float squares = 0;

    for (int i = l.lane; i < LENGTH && !RMS; i += LANES)
        total += row[i];

    const float mean = fold_lanes(args, shared, l, fold_sum, total) / LENGTH;
    for (int i = l.lane; i < LENGTH; i += LANES)
        squares += (row[i] - mean) * (row[i] - mean);

    const float variance = fold_lanes(args, shared, l, fold_sum, squares) / LENGTH;
    const float factor = 1 / sqrt(variance + as_float(EPSILON));
    for (int i = l.lane; i < LENGTH && l.exists; i += LANES) {
        const float scale = HAS_SCALE ? INPUT(float, scale)[i] : 1;

        out[i] = (row[i] - mean) * factor * scale + (HAS_BIAS ? INPUT(float, bias)[i] : 0);
    }
}
