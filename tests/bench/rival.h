/* What scand is measured against on the GPU: CUB, the GPU's own copy, and the bus. rival.cu is built into one
 * shared object for each version of CUB, and all share the process's CUDA context. Every call waits for its
 * work, and ends the process if CUDA fails. Times are nanoseconds between CUDA events. One thread only. */
#ifndef SCAND_BENCH_RIVAL_H
#define SCAND_BENCH_RIVAL_H

#include <stdbool.h>
#include <stdint.h>

struct rival_sum {
    uint32_t kind, in_type; /* as in scand_job. u8 is summed into i32, any other type into itself */
    bool wide_count;        /* CUB picks its offsets, and with them its tuning, by the count's type */
    const void *in;
    void *out;
    uint64_t count;

    /* At most one of `offsets` and `keys` cuts the input, which must then be f32. */
    int64_t *offsets;
    uint64_t segment_count; /* given with offsets; found by a reduce by key */
    int32_t *keys, *run_keys;
};

/* Elements are u32, or records of 32 bytes. */
struct rival_select {
    const void *in;
    const uint8_t *mask; /* NULL: keeps the u32 below 2^31 */
    void *out;
    uint64_t count, kept;
    bool has_records;
    bool partitions, wide_count; /* the others fill `out` from its end backwards */
};

enum rival_grouping {
    HISTOGRAM,   /* `out` gets counts of u32 */
    PAIR_SORT,   /* on just the keys' bits. The values are u32; `out` gets them, and then the keys */
    ATOMIC_SUMS, /* of f32 */
};

/* The keys are u32, and the groups a power of two. */
struct rival_groups {
    enum rival_grouping way;
    const void *keys, *values;
    void *out;
    uint64_t count;
    uint32_t groups;
};

enum bus_way { BUS_TWO_COPIES, BUS_CHUNKS, BUS_SMALL_KERNEL, BUS_LARGE_KERNEL, BUS_WAY_LIMIT };

/* Takes `size` bytes from pinned `in` to pinned `out` through the GPU, using both directions at once.
 * BUS_TWO_COPIES downloads what the run before it uploaded. */
struct rival_trip {
    enum bus_way way;
    const void *in;
    void *out;
    void *device[2]; /* `size` bytes each */
    uint64_t size;
};

struct rival {
    int cub_version; /* 300001 is 3.0.1 */
    bool scans_by_offsets;
    void *(*allocate)(uint64_t size);
    void (*pin)(void *host, uint64_t size);
    void (*fill)(void *device, int byte, uint64_t size);
    uint64_t (*copy)(void *to, const void *from, uint64_t size);
    uint64_t (*sum)(struct rival_sum *job);
    uint64_t (*least)(struct rival_sum *job); /* scans with examples/operators/least.c; ignores the type */
    uint64_t (*select)(struct rival_select *job);
    uint64_t (*group)(struct rival_groups *job);
    uint64_t (*trip)(struct rival_trip *trip);
};

/* sparse.cu. y = A x in f64, for a square CSR matrix with offsets and columns of i32. */
struct rival_product {
    uint64_t rows, entries;
    void *offsets, *columns, *values, *x, *y;
};

enum { SPARSE_ALGORITHMS = 2 };

struct rival_sparse {
    /* Preprocesses for CUSPARSE_SPMV_CSR_ALG1 or 2, and tries it. Returns NULL, or why that failed. */
    const char *(*prepare)(const struct rival_product *product, unsigned algorithm);
    uint64_t (*multiply)(void);
};

/* context.cu. The first call makes the process's context. */
struct rival_context {
    void (*count_up)(unsigned launches); /* each launch adds 1 */
    uint64_t (*count)(void);
    uint64_t (*bytes_used)(void); /* of the GPU's memory, by all processes */
};

#endif
