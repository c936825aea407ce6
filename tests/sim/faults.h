/* A page that a test shares with a simulated daemon, to which $SCAND_SIM_FAULTS names it. Through it the test
 * makes one call fail or wait, and reads the driver's accounts. */
#ifndef SCAND_SIM_FAULTS_H
#define SCAND_SIM_FAULTS_H

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum fault_kind { FAULT_IN_DRIVER, FAULT_IN_ALLOCATION, FAULT_KIND_LIMIT };

struct faults {
    atomic_long countdown[FAULT_KIND_LIMIT]; /* the call that finds 1 here fails */
    char failed_call[48];
    atomic_int cuda_error;
    atomic_bool is_sticky; /* every later call of the driver fails too */

    char stalled_call[48]; /* this function of the driver waits while `stalls` is set */
    atomic_bool stalls, has_stalled;

    atomic_long driver_holdings; /* device allocations, their ranges and mappings, and pinned buffers */
    atomic_long launches;
    atomic_long running_count; /* of the kernels that run by themselves */
};

#define RESIDENT_KERNEL "a resident kernel" /* as a stalled_call, holds back their start */

/* NULL if there is no such page. */
static inline struct faults *faults_map(const char *path)
{
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    void *page = mmap(NULL, sizeof(struct faults), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return page == MAP_FAILED ? NULL : page;
}

/* Counts a call, and says whether it is the one to fail. */
static inline bool faults_strike(struct faults *faults, enum fault_kind kind, const char *call)
{
    if (!faults || faults->countdown[kind]-- != 1)
        return false;
    snprintf(faults->failed_call, sizeof faults->failed_call, "%s", call);
    return true;
}

#endif
