/* Which levels a test program checks: the host's own, or those built on stand-ins. */
#pragma once

#include "backends/cpu/cpu.h"

bool checks_level(tern_cpu_level level);
