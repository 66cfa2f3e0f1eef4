/* Stockham's form: each stage reads one buffer and writes the other, and the result comes out in
 * order. A stage splits `stride` interleaved transforms of `length` into `radix` times as many. */
#include "backends/cpu/vector/kernels/fourier.h"

#include "backends/cpu/vector/kernels/turn.h"

typedef struct {
    vfloat re;
    vfloat im;
} vcomplex;

typedef struct {
    float re;
    float im;
} root;

typedef struct {
    const vcomplex *from;
    vcomplex *to;
    int64_t length;
    int64_t stride;
    const root *roots;
    int64_t root_step;
} stage;

TERN_INLINE const root *root_at(stage s, int64_t power)
{
    return s.roots + power * s.root_step;
}

TERN_INLINE vcomplex plus(vcomplex a, vcomplex b)
{
    return (vcomplex){a.re + b.re, a.im + b.im};
}

TERN_INLINE vcomplex minus(vcomplex a, vcomplex b)
{
    return (vcomplex){a.re - b.re, a.im - b.im};
}

TERN_INLINE vcomplex turn(vcomplex a, const root *by)
{
    return (vcomplex){a.re * by->re - a.im * by->im, a.re * by->im + a.im * by->re};
}

static void split_in_four(stage s)
{
    const int64_t part = s.length / 4 * s.stride;
    const float quarter = root_at(s, part)->im; /* The root is i or -i there. */

    for (int64_t p = 0; p < part; p += s.stride) {
        for (int64_t q = 0; q < s.stride; q++) {
            const vcomplex *x = s.from + p + q;
            vcomplex *y = s.to + 4 * p + q;
            const vcomplex even_sum = plus(x[0], x[2 * part]);
            const vcomplex even_gap = minus(x[0], x[2 * part]);
            const vcomplex odd_sum = plus(x[part], x[3 * part]);
            const vcomplex odd_gap = minus(x[part], x[3 * part]);
            const vcomplex turned = {odd_gap.im * -quarter, odd_gap.re * quarter};

            y[0] = plus(even_sum, odd_sum);
            y[s.stride] = turn(plus(even_gap, turned), root_at(s, p));
            y[2 * s.stride] = turn(minus(even_sum, odd_sum), root_at(s, 2 * p));
            y[3 * s.stride] = turn(minus(even_gap, turned), root_at(s, 3 * p));
        }
    }
}

static void split(stage s, int64_t radix)
{
    const int64_t part = s.length / radix * s.stride;

    for (int64_t p = 0; p < part; p += s.stride) {
        for (int64_t q = 0; q < s.stride; q++) {
            const vcomplex *x = s.from + p + q;

            for (int64_t k = 0; k < radix; k++) {
                vcomplex sum = x[0];

                for (int64_t j = 1, power = k; j < radix; j++) {
                    sum = plus(sum, turn(x[j * part], root_at(s, power * part)));
                    power += power + k < radix ? k : k - radix;
                }
                s.to[radix * p + k * s.stride + q] = turn(sum, root_at(s, k * p));
            }
        }
    }
}

static int64_t next_radix(int64_t length)
{
    int64_t radix = 2;

    if (length % 4 == 0)
        return 4;
    while (length % radix)
        radix++;
    return radix;
}

/* Even and odd samples went in as real and imaginary parts. Their transforms are told apart by
 * their symmetry, and joined. The result is twice the transform. */
static void untangle(const vcomplex *mixed, const tern_fourier_task *t, vcomplex *to)
{
    const int64_t half = t->length / 2;

    for (int64_t k = 0; k < t->bins; k++) {
        const int64_t at = k < half ? k : k - half;
        const vcomplex a = mixed[at];
        const vcomplex b = mixed[at ? half - at : 0];
        const vcomplex even = {a.re + b.re, a.im - b.im};
        const vcomplex odd = {a.im + b.im, b.re - a.re};

        to[k] = plus(even, turn(odd, (const root *)t->roots + k));
    }
}

static void transform(const tern_fourier_task *t)
{
    const bool halves = t->parts == 1 && t->length % 2 == 0;
    const int64_t total = halves ? t->length / 2 : t->length;
    vcomplex *now = t->scratch;
    vcomplex *next = now + t->length;

    if (t->parts == 1 && !halves)
        memset(now, 0, t->length * sizeof *now);
    rows_to_lanes(t->from, t->rows, t->length * t->parts, (vfloat *)now, halves ? 1 : 2 / t->parts);

    for (int64_t length = total; length > 1;) {
        const stage s = {
            now, next, length, total / length, (const root *)t->roots, t->length / total};
        const int64_t radix = next_radix(length);

        if (radix == 4)
            split_in_four(s);
        else
            split(s, radix);
        next = now;
        now = s.to;
        length /= radix;
    }
    if (halves)
        untangle(now, t, next);
    lanes_to_rows((const vfloat *)(halves ? next : now), halves ? t->scale / 2 : t->scale, t->rows,
                  2 * t->bins, t->to);
}

const tern_fourier_kernels TERN_AT_LEVEL(tern_fourier) = {VF_LANES, transform};
