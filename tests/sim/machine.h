/* The simulated GPU: runs a kernel that was compiled for the CPU, with a fiber for each of its threads.
 *
 * Several blocks are alive at once, and blocks, warps and lanes take turns in a seeded, shuffled order, so a
 * missing barrier gives a wrong result and a look-back really waits. Shared memory starts as garbage. It
 * proves nothing about speed or the memory model. */
#ifndef SCAND_SIM_MACHINE_H
#define SCAND_SIM_MACHINE_H

#include <stdbool.h>
#include <stddef.h>

enum sim_collective { SIM_SYNC, SIM_SHUFFLE, SIM_BALLOT };

/* What the running thread can ask of the machine. */
struct sim_machine {
    unsigned thread, block, block_count;
    bool (*sync_block)(bool vote); /* returns whether any thread voted true */
    unsigned (*warp_collective)(enum sim_collective kind, unsigned lanes, unsigned word, unsigned source);
    void (*publish)(void); /* lets others run, after a write that they may be waiting for */
    void (*poll)(void);    /* lets others run, before a read that may be repeated */
    void (*bulk_load)(const void *arrival, void *shared, const void *global, unsigned bytes);
    void (*bulk_load_wait)(const void *arrival, unsigned number);
    void (*require)(int condition, const char *otherwise);
};

/* What a compiled kernel exports. */
struct sim_kernel {
    void (*run)(const void *job, void *shared);
    size_t job_size;
    const struct sim_machine **machine; /* for the machine to fill in */
};

struct sim_launch {
    const struct sim_kernel *kernel;
    const void *job;
    unsigned blocks, threads, shared_bytes;
};

/* Runs it to its end, or aborts with the reason. One call at a time. */
void sim_run(const struct sim_launch *what);

#endif
