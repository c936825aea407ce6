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

/* The GPUs of this process, as far as can be told without CUDA, which is too slow to ask. */
struct local_gpus {
    uint64_t mask;       /* bit N is set if it may open /dev/nvidiaN */
    unsigned count, own; /* its own is picked as a daemon is */
} local_gpus(void);

#endif
