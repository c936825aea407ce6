#include "tests/support/process.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

static int count_entries(pid_t pid, const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    DIR *folder = opendir(path);
    if (!folder)
        return -1;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

int process_descriptor_count(pid_t pid)
{
    return count_entries(pid, "fd");
}

int process_thread_count(pid_t pid)
{
    return count_entries(pid, "task");
}

static long read_kib(pid_t pid, bool is_resident)
{
    char path[64], line[128];
    snprintf(path, sizeof path, "/proc/%d/statm", pid);
    FILE *file = fopen(path, "re");
    REQUIRE(file && fgets(line, sizeof line, file) && strchr(line, ' '));
    fclose(file);
    return strtol(is_resident ? strchr(line, ' ') : line, NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
}

long process_virtual_kib(pid_t pid)
{
    return read_kib(pid, false);
}

long process_resident_kib(pid_t pid)
{
    return read_kib(pid, true);
}

int process_mapping_count(pid_t pid, const char *words)
{
    char path[32], line[512];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *file = fopen(path, "re");
    REQUIRE(file);
    int count = 0;
    while (fgets(line, sizeof line, file))
        count += strstr(line, words) != NULL;
    fclose(file);
    return count;
}
