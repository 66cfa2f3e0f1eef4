/* Asks the processor what it can run. It is a file of its own so that a test can replace it. */
#include "backends/cpu/cpu.h"

#if defined(__x86_64__)

#include <cpuid.h>

/* The register states that the operating system saves. */
enum {
    SAVES_YMM = 0x06,
    SAVES_ZMM = 0xe6,
};
enum {
    LEAF_7_1_AVX_VNNI = 1 << 4,
};

typedef struct {
    unsigned eax;
    unsigned ebx;
    unsigned ecx;
    unsigned edx;
} registers;

/* All zeros for a leaf that the processor lacks. */
static registers cpuid(unsigned leaf, unsigned subleaf)
{
    registers r = {0};

    __get_cpuid_count(leaf, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
    return r;
}

static unsigned saved_states(void)
{
    unsigned low;
    unsigned high;

    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static bool has_all(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

bool tern_cpu_host_has(tern_cpu_level level)
{
    if (level == TERN_CPU_PORTABLE)
        return true;
    if (level > TERN_CPU_AVX512_VNNI ||
        !has_all(cpuid(1, 0).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return false;

    const registers extended = cpuid(7, 0);
    if (!has_all(saved_states(), SAVES_YMM) || !has_all(extended.ebx, bit_AVX2))
        return false;
    if (level == TERN_CPU_AVX2)
        return true;
    if (level == TERN_CPU_AVX_VNNI)
        return extended.eax >= 1 && has_all(cpuid(7, 1).eax, LEAF_7_1_AVX_VNNI);
    if (!has_all(saved_states(), SAVES_ZMM) ||
        !has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        return false;
    return level == TERN_CPU_AVX512 || has_all(extended.ecx, bit_AVX512VNNI);
}

#elif defined(__aarch64__)

#include <sys/auxv.h>

bool tern_cpu_host_has(tern_cpu_level level)
{
    const bool dotprod = getauxval(AT_HWCAP) & HWCAP_ASIMDDP;

    if (level == TERN_CPU_I8MM)
        return dotprod && (getauxval(AT_HWCAP2) & HWCAP2_I8MM);
    if (level == TERN_CPU_DOTPROD)
        return dotprod;
    return level == TERN_CPU_PORTABLE || level == TERN_CPU_NEON;
}

#else

bool tern_cpu_host_has(tern_cpu_level level)
{
    return level == TERN_CPU_PORTABLE;
}

#endif
