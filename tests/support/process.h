/* What a process holds, as /proc shows it. */
#ifndef SCAND_TEST_PROCESS_H
#define SCAND_TEST_PROCESS_H

#include <sys/types.h>

int process_descriptor_count(pid_t pid);
int process_thread_count(pid_t pid);
long process_virtual_kib(pid_t pid);
long process_resident_kib(pid_t pid);

/* How many of its mappings have those words in their line of /proc/PID/maps. */
int process_mapping_count(pid_t pid, const char *words);

#endif
