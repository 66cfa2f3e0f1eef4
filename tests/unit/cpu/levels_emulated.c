/* Linked before the library, with the kernels that were built on stand-ins, so that all of them
 * take the place of the library's own. */
#include "tests/unit/cpu/levels.h"

bool tern_cpu_host_has(tern_cpu_level level)
{
    return level == TERN_CPU_PORTABLE ||
           (level <= TERN_CPU_AVX512_VNNI && __builtin_cpu_supports("avx2") &&
            __builtin_cpu_supports("fma"));
}

bool checks_level(tern_cpu_level level)
{
    return level > TERN_CPU_AVX2 && tern_cpu_host_has(level);
}
