#include "backends/cpu/cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((size_t)1024)

static const struct {
    const char *name;
    tern_cpu_level simd;
} levels[TERN_CPU_LEVEL_COUNT] = {
    [TERN_CPU_PORTABLE] = {"portable", TERN_CPU_PORTABLE},
#if defined(__x86_64__)
    [TERN_CPU_AVX2] = {"avx2", TERN_CPU_AVX2},
    [TERN_CPU_AVX_VNNI] = {"avx-vnni", TERN_CPU_AVX2},
    [TERN_CPU_AVX512] = {"avx512", TERN_CPU_AVX512},
    [TERN_CPU_AVX512_VNNI] = {"avx512-vnni", TERN_CPU_AVX512},
#elif defined(__aarch64__)
    [TERN_CPU_NEON] = {"neon", TERN_CPU_NEON},
    [TERN_CPU_DOTPROD] = {"dotprod", TERN_CPU_NEON},
    [TERN_CPU_I8MM] = {"i8mm", TERN_CPU_NEON},
#endif
};

const char *tern_cpu_level_name(tern_cpu_level level)
{
    return levels[level].name;
}

static tern_status find_level(const char *name, int *found, tern_error *err)
{
    char valid[100] = "";

    for (int level = 0; level < TERN_CPU_LEVEL_COUNT; level++) {
        if (!levels[level].name)
            continue;
        if (strcmp(levels[level].name, name) == 0) {
            *found = level;
            return TERN_OK;
        }

        const size_t used = strlen(valid);
        snprintf(valid + used, sizeof valid - used, "%s%s", used ? ", " : "", levels[level].name);
    }
    return tern_fail(err, TERN_INVALID, "unknown cpu-level '%s'; the levels are %s", name, valid);
}

/* Reads the first line of one fact about the first core's cache number `index`. */
static bool read_cache_fact(int index, const char *fact, char *line, int capacity)
{
    char path[80];

    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/%s", index, fact);

    FILE *file = fopen(path, "re");
    if (!file)
        return false;

    const bool got = fgets(line, capacity, file) != NULL;
    fclose(file);
    return got;
}

/* Many Arm kernels and containers say nothing, so the defaults are those of a small core. */
static void find_caches(tern_cpu *cpu)
{
    size_t bytes[4] = {0, 32 * KIB, 512 * KIB, 0};
    char type[32];
    char level[32];
    char size[32];

    for (int index = 0; read_cache_fact(index, "type", type, sizeof type); index++) {
        if (type[0] == 'I' || !read_cache_fact(index, "level", level, sizeof level) ||
            !read_cache_fact(index, "size", size, sizeof size))
            continue;

        const long depth = strtol(level, NULL, 10);
        const long kib = strtol(size, NULL, 10);
        if (depth >= 1 && depth <= 3 && kib >= 16 && kib <= 1024L * 1024)
            bytes[depth] = (size_t)kib * KIB;
    }
    cpu->l1_bytes = bytes[1];
    cpu->l2_bytes = bytes[2] > bytes[1] ? bytes[2] : bytes[1];
    cpu->l3_bytes = bytes[3] > cpu->l2_bytes ? bytes[3] : cpu->l2_bytes;
}

tern_status tern_cpu_init(tern_cpu *cpu, const char *cap, tern_error *err)
{
    int level = TERN_CPU_LEVEL_COUNT - 1;

    if (cap[0])
        TERN_TRY(find_level(cap, &level, err));
    while (level > TERN_CPU_PORTABLE && !tern_cpu_host_has((tern_cpu_level)level))
        level--;
    cpu->level = (tern_cpu_level)level;
    cpu->simd = levels[level].simd;
    find_caches(cpu);
    return TERN_OK;
}
