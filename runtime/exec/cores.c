#include "runtime/exec/cores.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/numbers.h"

/* Reads up to two numbers from the start of a file. What is not there reads as 0. */
TERN_PRINTF(2, 3) static void read_numbers(int64_t numbers[2], const char *fmt, ...)
{
    char path[PATH_MAX];
    char line[64] = "";
    va_list args;

    va_start(args, fmt);
    vsnprintf(path, sizeof path, fmt, args);
    va_end(args);

    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }

    char *rest;
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

/* One cgroup's quota in whole CPUs, in either version's files. Rounding down keeps the threads from
 * spending a period's time early and then stalling. */
static int64_t read_quota(const char *root, const char *group)
{
    int64_t quota[2];
    int64_t period[2];

    read_numbers(quota, "%s/sys/fs/cgroup%s/cpu.max", root, group);
    period[0] = quota[1];
    if (quota[0] <= 0) {
        read_numbers(quota, "%s/sys/fs/cgroup/cpu%s/cpu.cfs_quota_us", root, group);
        read_numbers(period, "%s/sys/fs/cgroup/cpu%s/cpu.cfs_period_us", root, group);
    }
    return quota[0] > 0 && period[0] > 0 ? tern_max(quota[0] / period[0], 1) : INT_MAX;
}

/* For a line of /proc/self/cgroup. Version 2 has one line for all controllers. */
static bool names_cpu_controller(const char *line)
{
    return strncmp(line, "0::", 3) == 0 || strstr(line, "cpu,") || strstr(line, "cpu:");
}

/* The tightest quota of the process's cgroups and of all above them. */
static int64_t cgroup_quota(const char *root)
{
    char line[PATH_MAX];
    int64_t tightest = read_quota(root, "");

    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);

    FILE *file = fopen(line, "re");
    while (file && fgets(line, sizeof line, file)) {
        char *group = strchr(line, '/');

        if (!group || !names_cpu_controller(line))
            continue;
        group[strcspn(group, "\n")] = '\0';
        while (*group) {
            tightest = tern_min(tightest, read_quota(root, group));
            *strrchr(group, '/') = '\0';
        }
    }
    if (file)
        fclose(file);
    return tightest;
}

/* "Middle" cores work well with big ones; little ones have about half the speed. */
static int group_of(int64_t capacity, int64_t highest)
{
    return 3 * capacity < 2 * highest ? 1 : 0;
}

void tern_cores_detect(tern_cores *cores, const cpu_set_t *allowed, const char *root)
{
    int64_t capacities[CPU_SETSIZE][2];
    int64_t highest = 0;

    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, allowed))
            continue;
        read_numbers(capacities[cpu], "%s/sys/devices/system/cpu/cpu%d/cpu_capacity", root, cpu);
        highest = tern_max(highest, capacities[cpu][0]);
    }

    *cores = (tern_cores){0};
    for (int group = 0; group < 2; group++) {
        for (int cpu = 0; cpu < CPU_SETSIZE && cores->count < TERN_MAX_THREADS; cpu++) {
            if (!CPU_ISSET(cpu, allowed) || group_of(capacities[cpu][0], highest) != group)
                continue;
            cores->cores[cores->count].cpu = cpu;
            cores->cores[cores->count++].group = group;
            cores->mixed = group == 1;
        }
    }
    cores->usable = (int)tern_clamp(cores->count, 1, cgroup_quota(root));
}
