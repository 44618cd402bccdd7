/* Reads from sysfs which CPUs share a core, a cache or a NUMA node. The id of a core or a cache is
 * the first number in its list of CPUs. */
#include "os/linux/linux.h"

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns the first number in the file `name` of cache `index`, or -1. */
static long read_cache_attribute(const char *cpu_directory, unsigned index, const char *name)
{
    char file_name[64];
    snprintf(file_name, sizeof file_name, "cache/index%u/%s", index, name);
    return weft_linux_read_number(cpu_directory, file_name, 0, -1);
}

static void read_cache_ids(const char *cpu_directory, unsigned *domain_ids)
{
    long last_level = 0;
    for (unsigned index = 0;; index++) {
        long level = read_cache_attribute(cpu_directory, index, "level");
        if (level < 0)
            return;
        if (level < 2)
            continue;
        unsigned id = (unsigned)read_cache_attribute(cpu_directory, index, "shared_cpu_list");
        if (level == 2)
            domain_ids[WEFT_DOMAIN_L2_CACHE] = id;
        if (level > last_level) {
            last_level = level;
            domain_ids[WEFT_DOMAIN_LAST_LEVEL_CACHE] = id;
        }
    }
}

/* A CPU's directory has a link such as "node1", unless the kernel has no NUMA support. */
static unsigned read_node_id(const char *cpu_directory)
{
    DIR *directory = opendir(cpu_directory);
    if (!directory)
        return 0;
    unsigned id = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (strncmp(entry->d_name, "node", 4) == 0 && isdigit((unsigned char)entry->d_name[4]))
            id = (unsigned)strtoul(entry->d_name + 4, nullptr, 10);
    }
    closedir(directory);
    return id;
}

void weft_linux_read_cpu_topology(const char *directory, const weft_os_cpu_set *cpus,
                                  weft_os_cpu_topology *out)
{
    for (unsigned cpu = 0; cpu < WEFT_MAX_CPU_COUNT; cpu++) {
        if (!weft_linux_has_cpu(cpus, cpu))
            continue;
        char cpu_directory[256];
        snprintf(cpu_directory, sizeof cpu_directory, "%s/cpu%u", directory, cpu);
        *out = (weft_os_cpu_topology){.cpu = cpu};
        out->domain_ids[WEFT_DOMAIN_NODE] = read_node_id(cpu_directory);
        read_cache_ids(cpu_directory, out->domain_ids);
        out->domain_ids[WEFT_DOMAIN_CORE] = (unsigned)weft_linux_read_number(
            cpu_directory, "topology/thread_siblings_list", 0, (long)cpu);
        out++;
    }
}

void weft_os_read_cpu_topology(const weft_os_cpu_set *cpus, weft_os_cpu_topology *out)
{
    weft_linux_read_cpu_topology("/sys/devices/system/cpu", cpus, out);
}
