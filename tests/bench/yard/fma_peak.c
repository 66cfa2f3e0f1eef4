/* Prints the float32 GFLOP/s of one core on independent multiply-adds of the widest vectors. */
#include <stdio.h>
#include <time.h>

/* Enough chains to cover the latency on every pipe, and few enough to stay in registers. */
#if defined(__AVX512F__)
enum {
    LANES = 16,
    CHAINS = 24
};
#elif defined(__AVX__)
enum {
    LANES = 8,
    CHAINS = 12
};
#elif defined(__aarch64__)
enum {
    LANES = 4,
    CHAINS = 24
};
#else
enum {
    LANES = 4,
    CHAINS = 12
};
#endif
enum {
    STEPS = 200000,
    TRIES = 40
};

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

static volatile float unknown = 1e-6f;

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void multiply_add(void)
{
    const vector factor = (vector){0} + unknown;
    vector sums[CHAINS];

#pragma GCC unroll 24
    for (int i = 0; i < CHAINS; i++)
        sums[i] = factor + (unknown + 1);
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 24
        for (int i = 0; i < CHAINS; i++)
            sums[i] += sums[i] * factor;
    }
#pragma GCC unroll 24
    for (int i = 0; i < CHAINS; i++) {
        volatile vector sink = sums[i];

        (void)sink;
    }
}

int main(void)
{
    double best = 1e9;

    for (int i = 0; i < TRIES; i++) {
        const double start = seconds();

        multiply_add();
        const double taken = seconds() - start;
        if (taken < best)
            best = taken;
    }
    printf("%.1f\n", 2e-9 * LANES * CHAINS * STEPS / best);
    return 0;
}
