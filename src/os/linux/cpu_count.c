/* The default worker count: WEFT_WORKERS, or the smaller of the affinity mask and cgroup quota. */
#include "os/linux/linux.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/scheduler.h>

/* Returns the smaller limit, where 0 means unlimited. */
static unsigned combine_limits(unsigned first, unsigned second)
{
    return first && second ? WEFT_MIN(first, second) : first + second;
}

/* Returns the smallest quota of the cgroup and its ancestors, since each applies. Inside a
 * container, only the root of `cgroup_path` may exist. */
static unsigned read_hierarchy_quota(const char *mount_directory, const char *cgroup_path,
                                     bool is_v2)
{
    char directory[PATH_MAX];
    if (snprintf(directory, sizeof directory, "%s%s%s/", mount_directory, is_v2 ? "" : "/cpu",
                 cgroup_path) >= (int)sizeof directory)
        return 0;
    unsigned cpu_count = 0;
    for (char *slash; (slash = strrchr(directory + strlen(mount_directory), '/'));) {
        *slash = '\0';
        long quota =
            weft_linux_read_number(directory, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0, 0);
        long period = is_v2 ? weft_linux_read_number(directory, "cpu.max", 1, 0)
                            : weft_linux_read_number(directory, "cpu.cfs_period_us", 0, 0);
        if (quota > 0 && period > 0)
            cpu_count =
                combine_limits(cpu_count, (unsigned)WEFT_MIN((quota - 1) / period + 1, INT_MAX));
    }
    return cpu_count;
}

static bool has_cpu_controller(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));) {
        if (strcmp(name, "cpu") == 0)
            return true;
    }
    return false;
}

unsigned weft_linux_read_cpu_quota(const char *membership_path, const char *mount_directory)
{
    char text[4096];
    if (!weft_linux_read_text_file(membership_path, text, sizeof text))
        return 0;
    unsigned cpu_count = 0;
    char *cursor = text;
    for (char *line; (line = strsep(&cursor, "\n"));) { /* id:controllers:path */
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        bool is_v2 = !*controllers;
        if (is_v2 || has_cpu_controller(controllers))
            cpu_count =
                combine_limits(cpu_count, read_hierarchy_quota(mount_directory, line, is_v2));
    }
    return cpu_count;
}

static int parse_worker_count(const char *text)
{
    char *end;
    long worker_count = strtol(text, &end, 10);
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): strtol leaves `end` within `text`
    while (isspace((unsigned char)*end))
        end++;
    if (!*end && worker_count >= 0 && worker_count <= WEFT_WORKERS_MAX)
        return (int)worker_count;
    static_assert(WEFT_WORKERS_MAX == 1024, "the message must match");
    weft_os_log_warning("WEFT_WORKERS must be a number up to 1024, not ", text);
    return -EINVAL;
}

unsigned weft_os_get_cpu_count(void)
{
    weft_os_cpu_set cpus;
    weft_os_get_allowed_cpus(&cpus);
    return weft_os_count_cpus(&cpus);
}

int weft_os_get_default_worker_count(void)
{
    const char *text = getenv("WEFT_WORKERS");
    int requested_count = text ? parse_worker_count(text) : 0;
    if (requested_count)
        return requested_count;
    unsigned cpu_count = combine_limits(
        weft_os_get_cpu_count(), weft_linux_read_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
    return cpu_count ? (int)WEFT_MIN(cpu_count, WEFT_WORKERS_MAX) : 1;
}
