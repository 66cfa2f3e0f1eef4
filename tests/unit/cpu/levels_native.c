#include "tests/unit/cpu/levels.h"

bool checks_level(tern_cpu_level level)
{
    return tern_cpu_host_has(level);
}
