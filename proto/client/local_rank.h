/* Which of a node's daemons a process uses. Where there are several, one for each GPU, the first listens at
 * PATH and the others at PATH.1, PATH.2 and so on. */
#ifndef SCAND_LOCAL_RANK_H
#define SCAND_LOCAL_RANK_H

#include <limits.h>
#include <stdint.h>

/* The path of daemon `index`, given that of the first. */
void nth_socket(const char *first, unsigned long index, char path[PATH_MAX]);

/* The path of this process's daemon: its rank on this node, modulo the number of daemons. */
void socket_for_local_rank(const char *first, char path[PATH_MAX]);

/* Bit N is set if this process may open /dev/nvidiaN. */
uint64_t gpu_device_mask(void);

/* This process's GPU by the same rule, and how many there are. CUDA is too slow to ask. */
unsigned gpu_for_local_rank(unsigned *count);

#endif
