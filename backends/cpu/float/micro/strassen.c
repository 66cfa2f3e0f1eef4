/* The additions of Strassen's method. kernels.h has the formulas. */
#include "backends/cpu/float/micro/micro.h"

static void left(float *s, int64_t apart, const float *upper, const float *lower, int64_t count)
{
    for (int64_t i = 0; i < count; i += VF_LANES) {
        const vfloat a11 = vf_load(upper + i);
        const vfloat a12 = vf_load(upper + count + i);
        const vfloat a21 = vf_load(lower + i);
        const vfloat s1 = a21 + vf_load(lower + count + i);
        const vfloat s2 = s1 - a11;

        vf_store(s + i, s1);
        vf_store(s + apart + i, s2);
        vf_store(s + 2 * apart + i, a11 - a21);
        vf_store(s + 3 * apart + i, a12 - s2);
    }
}

static void right(float *t, int64_t apart, const float *first, const float *second, int64_t count)
{
    for (int64_t i = 0; i < count; i += VF_LANES) {
        const vfloat b21 = vf_load(first + count + i);
        const vfloat b12 = vf_load(second + i);
        const vfloat b22 = vf_load(second + count + i);
        const vfloat t1 = b12 - vf_load(first + i);
        const vfloat t2 = b22 - t1;

        vf_store(t + i, t1);
        vf_store(t + apart + i, t2);
        vf_store(t + 2 * apart + i, b22 - b12);
        vf_store(t + 3 * apart + i, t2 - b21);
    }
}

static void combine(const tern_f32_output *whole, const float *p, int64_t apart, int64_t half,
                    int64_t rows)
{
    const tile_shape shape = {1, 2 * PANEL_VECTORS, VF_LANES};
    const tern_f32_output out = *whole;
    vfloat bias[2 * PANEL_VECTORS];

    start_tile(bias, shape, out.bias, 0);
    for (int64_t row = 0; row < half; row++) {
        vfloat upper[2 * PANEL_VECTORS];
        vfloat lower[2 * PANEL_VECTORS];

        TERN_UNROLL
        for (int v = 0; v < PANEL_VECTORS; v++, p += VF_LANES) {
            const int beside = v + PANEL_VECTORS;
            const vfloat p1 = vf_load(p);
            const vfloat p5 = vf_load(p + 4 * apart) + bias[beside];
            const vfloat u2 = p1 + vf_load(p + 5 * apart);
            const vfloat u3 = u2 + vf_load(p + 6 * apart);

            upper[v] = p1 + vf_load(p + apart) + bias[v];
            upper[beside] = u2 + p5 + vf_load(p + 2 * apart);
            lower[v] = u3 - vf_load(p + 3 * apart) + bias[v];
            lower[beside] = u3 + p5;
        }
        finish_in_registers(upper, shape, &out, row, 0);
        if (half + row < rows)
            finish_in_registers(lower, shape, &out, half + row, 0);
    }
    finish_activation(&out, 0, rows, shape.vectors * VF_LANES);
}

static float magnitude(const float *row, int64_t count)
{
    vfloat sum = vf_zero();

    for (int64_t i = 0; i < count; i += 2 * VF_LANES)
        sum += vf_abs(vf_load(row + i)) + vf_abs(vf_load(row + i + VF_LANES));
    return vf_sum(sum);
}

const tern_f32_strassen_sums f32_strassen = {left, right, combine, magnitude};
