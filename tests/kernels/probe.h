/* The argument of probes.cu's kernels, each of which calls one collective and nothing else. */
#ifndef SCAND_TEST_PROBE_H
#define SCAND_TEST_PROBE_H

struct probe_job {
    struct tile_states states;
    u64 items;      /* scanned in place */
    u64 aggregates; /* one for each thread */
    u64 prefix;     /* 0: none */
    u32 width;      /* of the warp scan; or how many tiles lie between those that look back */
    bool exclusive;
};

#endif
