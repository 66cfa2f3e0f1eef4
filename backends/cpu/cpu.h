/* The CPU as the kernels see it: an instruction-set level and cache sizes. */
#pragma once

#include "runtime/base/status.h"

/* In order of preference. */
typedef enum {
    TERN_CPU_PORTABLE,
    TERN_CPU_AVX2,     /* With FMA and F16C. */
    TERN_CPU_AVX_VNNI, /* AVX2, and the 256-bit dot products. */
    TERN_CPU_AVX512,   /* F, BW, DQ and VL. It does not imply AVX-VNNI. */
    TERN_CPU_AVX512_VNNI,
    TERN_CPU_NEON,
    TERN_CPU_DOTPROD,
    TERN_CPU_I8MM,
    TERN_CPU_LEVEL_COUNT
} tern_cpu_level;

typedef struct {
    tern_cpu_level level;
    /* The level without its integer extensions: portable, AVX2, AVX-512 or NEON. */
    tern_cpu_level simd;
    size_t l1_bytes; /* Of one core's data cache. */
    size_t l2_bytes;
    size_t l3_bytes; /* Shared. As l2_bytes if there is none. */
} tern_cpu;

/* Takes the best level that the host has, up to the one named `cap`, which may be empty. */
TERN_MUST_USE tern_status tern_cpu_init(tern_cpu *cpu, const char *cap, tern_error *err);
/* As --cpu-level spells it; NULL for a level of another architecture. */
const char *tern_cpu_level_name(tern_cpu_level level);
/* Whether this processor and its operating system can run `level`. */
bool tern_cpu_host_has(tern_cpu_level level);

/* A kernel source is compiled once for each level that its meson.build names, with
 * TERN_LEVEL_SUFFIX (avx_vnni), TERN_LEVEL_NAME ("avx_vnni") and a macro such as
 * TERN_LEVEL_AVX_VNNI defined. It exports one const table, called TERN_AT_LEVEL(name). */
#define TERN_JOIN_NOW(name, suffix) name##_##suffix
#define TERN_JOIN(name, suffix) TERN_JOIN_NOW(name, suffix)
#define TERN_AT_LEVEL(name) TERN_JOIN(name, TERN_LEVEL_SUFFIX)

/* For a table that is built at cpu_simd_levels: TERN_SIMD_TABLES declares every build of it, and
 * TERN_SIMD_TABLE points to the one for a tern_cpu. The LEVEL pair is for cpu_all_levels. */
#if defined(__x86_64__)

#define TERN_SIMD_TABLES(type, name)                                                               \
    extern const type name##_portable;                                                             \
    extern const type name##_avx2;                                                                 \
    extern const type name##_avx512
#define TERN_SIMD_TABLE(name, cpu)                                                                 \
    ((cpu)->simd == TERN_CPU_AVX512 ? &name##_avx512                                               \
     : (cpu)->simd == TERN_CPU_AVX2 ? &name##_avx2                                                 \
                                    : &name##_portable)
#define TERN_LEVEL_TABLES(type, name)                                                              \
    TERN_SIMD_TABLES(type, name);                                                                  \
    extern const type name##_avx_vnni;                                                             \
    extern const type name##_avx512_vnni
#define TERN_LEVEL_TABLE(name, cpu)                                                                \
    ((cpu)->level == TERN_CPU_AVX512_VNNI ? &name##_avx512_vnni                                    \
     : (cpu)->level == TERN_CPU_AVX_VNNI  ? &name##_avx_vnni                                       \
                                          : TERN_SIMD_TABLE(name, cpu))

#elif defined(__aarch64__)

#define TERN_SIMD_TABLES(type, name)                                                               \
    extern const type name##_portable;                                                             \
    extern const type name##_neon
#define TERN_SIMD_TABLE(name, cpu) ((cpu)->simd == TERN_CPU_NEON ? &name##_neon : &name##_portable)
#define TERN_LEVEL_TABLES(type, name)                                                              \
    TERN_SIMD_TABLES(type, name);                                                                  \
    extern const type name##_dotprod;                                                              \
    extern const type name##_i8mm
#define TERN_LEVEL_TABLE(name, cpu)                                                                \
    ((cpu)->level == TERN_CPU_I8MM      ? &name##_i8mm                                             \
     : (cpu)->level == TERN_CPU_DOTPROD ? &name##_dotprod                                          \
                                        : TERN_SIMD_TABLE(name, cpu))

#else

#define TERN_SIMD_TABLES(type, name) extern const type name##_portable
#define TERN_SIMD_TABLE(name, cpu) ((void)(cpu), &name##_portable)
#define TERN_LEVEL_TABLES TERN_SIMD_TABLES
#define TERN_LEVEL_TABLE TERN_SIMD_TABLE

#endif
