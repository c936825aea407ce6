#include "client/scanctl/support/memory.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Stores what follows `key` in the first of the file's lines that has it; "" if none does. */
static void look_up(const char *folder, const char *name, const char *key, char value[PATH_MAX])
{
    char path[3 * PATH_MAX], line[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    *value = 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    while (!*value && fgets(line, sizeof line, file)) {
        const char *found = strstr(line, key);
        if (found)
            sscanf(found + strlen(key), " %4095[^\n]", value);
    }
    fclose(file);
}

static uint64_t number_in(const char *folder, const char *name, const char *key, uint64_t unit,
                          uint64_t otherwise)
{
    char value[PATH_MAX];
    look_up(folder, name, key, value);
    return isdigit((unsigned char)*value) ? strtoull(value, NULL, 10) * unit : otherwise;
}

/* The lowest limit of our cgroup and its ancestors, in the hierarchy that has this key in
 * /proc/self/cgroup. */
static uint64_t group_limit(const char *root, const char *key, const char *mount, const char *name)
{
    char group[PATH_MAX], folder[2 * PATH_MAX];
    look_up(root, "proc/self/cgroup", key, group);
    uint64_t limit = UINT64_MAX;
    for (char *end = strchr(group, 0); end; end = strrchr(group, '/')) {
        *end = 0;
        snprintf(folder, sizeof folder, "%s/%s%s", root, mount, group);
        limit = min_u64(limit, number_in(folder, name, "", 1, UINT64_MAX));
    }
    return limit;
}

uint64_t memory_available_under(const char *root)
{
    uint64_t spare = number_in(root, "proc/meminfo", "MemAvailable:", KIB, INT64_MAX) +
                     number_in(root, "proc/meminfo", "SwapFree:", KIB, 0);
    uint64_t limit = min_u64(group_limit(root, "0::", "sys/fs/cgroup", "memory.max"),
                             group_limit(root, ":memory:", "sys/fs/cgroup/memory", "memory.limit_in_bytes"));
    uint64_t ours = number_in(root, "proc/self/status", "VmRSS:", KIB, 0);
    return min_u64(spare, limit - min_u64(ours, limit));
}

uint64_t memory_available(void)
{
    return memory_available_under("");
}
