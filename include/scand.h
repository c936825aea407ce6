/* libscand: scans, reductions, and the selects, repeats, gathers and scatters that follow them, computed by
 * the scand daemon on a GPU or on the CPU.
 *
 *     int32_t *x = scand_alloc(NULL, n * sizeof *x, NULL);
 *     ...
 *     scand_cumsum(x, x, n, NULL);
 *
 * Errors. A function that can fail returns a negative SCAND_ERR_ code (or NULL) and, unless `err` is NULL,
 * describes the cause there. The library never prints, exits or aborts.
 *
 * Clients. Wherever a `scand_client *` is taken, NULL means the process's default connection, which is
 * opened on first use, and again after fork. A client outlives its daemon: see scand_reconnect.
 *
 * Threads. Any thread may call anything, provided nobody uses a handle while it is being destroyed.
 * Do not call from a signal handler, or cancel a thread during a call.
 *
 * Fork. A child may free the clients, buffers and operators that it inherits, and the parent's stay as they
 * were; any other use of them is SCAND_ERR_INVALID. But a host buffer's bytes are shared with a child, which
 * may use them as ordinary memory.
 *
 * Later versions add functions, constants, and fields to the structs that say so. They change nothing else.
 */
#ifndef SCAND_H
#define SCAND_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined __GNUC__ && __GNUC__ >= 11 /* which would warn of an output that is not initialised */
#define SCAND_NOT_READ_(argument) __attribute__((__access__(__none__, argument)))
#else
#define SCAND_NOT_READ_(argument)
#endif

#define SCAND_VERSION "0.2.0"

/* The version of the library in use, which may be newer than SCAND_VERSION. */
const char *scand_version(void);

/* ---- Errors ---- */

enum {
    SCAND_ERR_INVALID = -1,    /* the request is wrong; the message names the field */
    SCAND_ERR_NO_MEMORY = -2,  /* in this process, in the daemon or on the GPU */
    SCAND_ERR_SYSTEM = -3,     /* a system call failed */
    SCAND_ERR_NO_DAEMON = -4,  /* nothing answers at the socket */
    SCAND_ERR_LOST = -5,       /* the connection ended, mid-job perhaps; or a buffer ended with it */
    SCAND_ERR_PROTOCOL = -6,   /* a malformed packet, or a version or field the other end does not know */
    SCAND_ERR_LIMIT = -7,      /* past one of the daemon's limits, which the message names */
    SCAND_ERR_NO_GPU = -8,     /* the job asked for a GPU, and the daemon has none */
    SCAND_ERR_GPU = -9,        /* the GPU's driver or compiler failed */
    SCAND_ERR_CANCELLED = -10, /* by scand_cancel or a link; a job's output may be partly written */
    SCAND_ERR_UNTRUSTED = -11, /* the daemon is another user's: at an unsafe path, or asked to take a loan */
};

typedef struct {
    int32_t code; /* 0, or a SCAND_ERR_ value */
    char message[252];
} scand_error;

/* ---- Element types ---- */

/* 0 asks for the default, where a field has one. */
enum {
    SCAND_BOOL = 1, /* one byte; any but zero is true */
    SCAND_I8 = 2,
    SCAND_I16 = 3,
    SCAND_I32 = 4,
    SCAND_I64 = 5,
    SCAND_U8 = 6,
    SCAND_U16 = 7,
    SCAND_U32 = 8,
    SCAND_U64 = 9,
    SCAND_F16 = 10,
    SCAND_BF16 = 11,
    SCAND_F32 = 12,
    SCAND_F64 = 13,
    SCAND_C64 = 14,  /* two f32: real, imaginary */
    SCAND_C128 = 15, /* two f64 */
};

/* Bytes in one element; 0 if there is no such type. */
size_t scand_type_size(uint32_t type);
/* "bool", "i8" ... "c128"; NULL if there is no such type. */
const char *scand_type_name(uint32_t type);

/* ---- Operators ---- */

typedef struct scand_op scand_op;

/* The built-in operator of that name, which lives as long as the process. Never NULL, which a job would take
 * for sum: a name that is none gives an operator that fails every job. */
const scand_op *scand_op_named(const char *name);

/* The name that an operator was found or created with; NULL if there was none of that name. */
const char *scand_op_name(const scand_op *op);

#define SCAND_SUM scand_op_named("sum")
#define SCAND_PROD scand_op_named("prod")
#define SCAND_MIN scand_op_named("min")
#define SCAND_MAX scand_op_named("max")
#define SCAND_AND scand_op_named("and")
#define SCAND_OR scand_op_named("or")
#define SCAND_XOR scand_op_named("xor")
#define SCAND_ANY scand_op_named("any")
#define SCAND_ALL scand_op_named("all")
#define SCAND_COUNT scand_op_named("count")
#define SCAND_ARGMIN scand_op_named("argmin")
#define SCAND_ARGMAX scand_op_named("argmax")
#define SCAND_LOGSUMEXP scand_op_named("logsumexp")
#define SCAND_MEAN scand_op_named("mean")

/* ---- Connections ---- */

typedef struct scand_client scand_client;

/* Connects to the daemon at `path`, waiting up to 30 s for an answer. NULL means $SCAND_SOCKET if that is
 * set, and otherwise the first to answer of $XDG_RUNTIME_DIR/scand/scand.sock and /run/scand/scand.sock.
 * If that default has PATH.1, PATH.2 ... beside it, the process's rank on the node picks (docs/hpc.md).
 * If neither answers, it starts a daemon, or joins its job's, unless SCAND_AUTOSTART is 0 (docs/starting.md).
 *
 * The daemon must be this user's or root's, or lie at a path that only root and its own user control. */
int scand_connect(const char *path, scand_client **out, scand_error *err);

/* When a connection is lost, its jobs end with SCAND_ERR_LOST, and none is run again. Once every result has
 * been reaped, this connects to the same socket and registers the host buffers and operators again. Handles,
 * addresses and scand_fd stay the same. Jobs on the old device buffers fail with SCAND_ERR_LOST.
 *
 * Blocks; returns 0 at once if the connection is sound. The other calls that block do this by themselves, but
 * not scand_reap. scand_submit fails with SCAND_ERR_LOST until it is done. */
int scand_reconnect(scand_client *client, scand_error *err);

/* Closes the connection and destroys its operators and buffers, those of scand_alloc too. Results not yet
 * reaped are lost. NULL is ignored. */
void scand_disconnect(scand_client *client);

/* The name of the daemon's GPU, owned by the client; NULL if it has none or cannot be reached. */
const char *scand_gpu_name(scand_client *client);

/* ---- Your own operators ---- */

/* Registers the operator in `size` bytes of `source`, a small C file (docs/operators.md), for this client's
 * jobs. `name` stands for the file in messages: "name:line:column: what is wrong". Blocks.
 *
 * The operator gives a job its types, so leave them 0. A job's `init` is one accumulator. */
int scand_op_create(scand_client *client, const char *name, const char *source, size_t size, scand_op **out,
                    scand_error *err);

/* The same for the file at `path`. */
int scand_op_load(scand_client *client, const char *path, scand_op **out, scand_error *err);

/* Jobs already submitted still run with the operator. NULL is ignored. */
void scand_op_destroy(scand_op *op);

/* One number in an element. */
typedef struct {
    const char *path; /* such as "pos.x" or "m[1]"; empty if the element is no struct */
    uint32_t type;    /* SCAND_BOOL, an integer, SCAND_F32 or SCAND_F64 */
    uint32_t offset;  /* in bytes */
} scand_field;

/* A type as the daemon derived it. Later versions add fields at the end. */
typedef struct {
    uint32_t size, alignment;
    uint32_t type; /* of an element that is no struct; otherwise 0 */
    uint32_t field_count;
    const scand_field *fields; /* by offset */
} scand_layout;

enum { SCAND_OP_INPUT = 0, SCAND_OP_ACCUMULATOR = 1, SCAND_OP_OUTPUT = 2 };

/* One of an operator's three types, which the operator owns; NULL if it is built in or `role` is none. */
const scand_layout *scand_op_layout(const scand_op *op, uint32_t role);

/* 1 or 0. Every built-in operator has one. */
int scand_op_has_identity(const scand_op *op);

/* A number that is the same in every process for one built-in operator, or for operators made from the same
 * source, and all but certainly differs otherwise. */
uint64_t scand_op_fingerprint(const scand_op *op);

/* ---- Buffers ---- */

typedef struct scand_buffer scand_buffer;

enum {
    SCAND_HOST = 0,      /* memory shared between this process and the daemon */
    SCAND_DEVICE = 16,   /* GPU memory, filled and read by copy jobs; plain memory if the daemon has no GPU */
    SCAND_MAPPABLE = 17, /* a device buffer that scand_buffer_map takes. It fills whole granules of 2 MiB */
};

/* Makes `size` bytes of zeros, `where` being one of the above. The size may be 0. Blocks. */
int scand_buffer_create(scand_client *client, uint32_t where, uint64_t size, scand_buffer **out,
                        scand_error *err);

/* A host buffer's bytes, aligned to a page; NULL for a device buffer. */
void *scand_buffer_data(scand_buffer *buffer);

/* Maps a SCAND_MAPPABLE buffer into the calling thread's current CUDA context, which must be on the daemon's
 * GPU. A thread without one is given that GPU's primary context, and keeps it. Stores the device pointer,
 * which is the same each time and good until the buffer is destroyed. Blocks.
 * Let your kernels finish before you submit a job on their bytes, or use scand_enqueue; and let them finish
 * before you destroy the buffer. */
int scand_buffer_map(scand_buffer *buffer, void **out, scand_error *err);

uint64_t scand_buffer_size(const scand_buffer *buffer);

/* Jobs already submitted still run on the buffer, and free it when they end. NULL is ignored. */
void scand_buffer_destroy(scand_buffer *buffer);

/* For brief work: a host buffer of at least `size` bytes, with any contents. Once it is returned the client
 * keeps it for the next borrower, which saves making one; but one of over 1 MiB for only 2 s. Returning NULL
 * is ignored. */
int scand_buffer_borrow(scand_client *client, uint64_t size, scand_buffer **out, scand_error *err);
void scand_buffer_return(scand_buffer *buffer);

/* The data of a new host buffer, or NULL. Release it with scand_free, which ignores NULL. Blocks. */
void *scand_alloc(scand_client *client, size_t size, scand_error *err);
void scand_free(void *data);

/* ---- Your own GPU memory (docs/cuda.md) ---- */

/* Lends the daemon the allocation from cudaMalloc that holds the `size` bytes at `data`, and stores its
 * buffer and the offset of `data` in that. Only a daemon of your own user takes it. Blocks, unless the client
 * has that buffer already, as it always has for mapped memory.
 *
 * Each success needs one scand_buffer_destroy. The last for a loan waits until the buffer's jobs have ended
 * and the daemon has let go, as scand_disconnect does. Free the memory only after that. */
int scand_buffer_lend(scand_client *client, const void *data, uint64_t size, scand_buffer **out,
                      uint64_t *offset, scand_error *err);

/* In place of cudaMalloc, for any user's daemon: the device pointer of a new SCAND_MAPPABLE buffer, or NULL.
 * Release it with scand_free, which first waits for the context's kernels, as cudaFree does. Blocks. */
void *scand_device_alloc(scand_client *client, size_t size, scand_error *err);

/* Those two on the default connection, in the form that PyTorch's CUDAPluggableAllocator takes. */
void *scand_torch_alloc(size_t size, int device, void *stream);
void scand_torch_free(void *data, size_t size, int device, void *stream);

/* ---- Jobs ---- */

/* Elements in a buffer, or else at an address: see scand_array_at. They must be aligned to their type (a
 * complex one, to its parts). An array that a job does without is all zeros. */
typedef struct {
    scand_buffer *buffer;
    uint64_t offset;        /* bytes to the first element */
    const int64_t *strides; /* bytes to the next element in each dimension; NULL: packed, row-major */
    uint32_t type;
    uint32_t reserved; /* 0, or as scand_array_at left it */
} scand_array;

/* The packed array that starts at `data`, in any memory. Unless that is a host buffer's, such as
 * scand_alloc's, the array's `buffer` is NULL, and only scand_run takes it. */
scand_array scand_array_at(const void *data, uint32_t type) SCAND_NOT_READ_(1);

/* The same, with the type that the pointer has. */
#define scand_array_of(data) \
    scand_array_at((data) + 0, SCAND_TYPE_OF(data)) /* without + 0, clang warns of outputs too */

/* One field of an operator's struct, as an array of its own. It has the field's type, so `array.type` may be
 * 0. An input with a stride of 0 gives every element the same value. `index` and `length` are optional, and
 * are to this array what a job's `in_index` and `in_length` are to `in`. */
typedef struct {
    scand_array array, index;
    uint64_t length;
} scand_field_array;

/* Where one job left off, for another with the same operator and accumulator to go on from.
 * All zeros is a carry without a value. */
typedef struct {
    uint64_t has_value;
    uint64_t accumulator[16];
} scand_carry;

enum {
    SCAND_SCAN = 0,
    SCAND_REDUCE = 1, /* `out` has one element for each line or segment */
    SCAND_COPY = 2,   /* `in` to `out`, converted or through an operator's load and store; u8 by default */
    SCAND_SELECT = 3, /* the elements that `mask` or the operator's keep chooses, in order. 1-D */
    SCAND_REPEAT = 4, /* like a copy, but in[j], or without `in` j, fills segment j of `offsets`. 1-D */
    SCAND_GROUP = 5,  /* sorts `groups`, stably, into `order` and `group_offsets`; no `in` or `out`. 1-D */
};

/* No flag is also a kind or an engine, so one in the wrong field is refused. */
enum {
    SCAND_EXCLUSIVE = 1 << 8, /* an element's own value is left out of its result; scans only */
    SCAND_REVERSE = 1 << 9,   /* from the last element to the first */
    SCAND_SKIP_NAN = 1 << 10, /* a NaN counts as the operator's identity */
    SCAND_LINKED = 1 << 11,   /* any job: it is cancelled unless the connection's job before it succeeded */
    SCAND_EXACT = 1 << 12,    /* a float sum or mean is rounded once: see docs/reproducibility.md */
};

enum {
    SCAND_ENGINE_AUTO = 0,
    SCAND_ENGINE_CPU = 1,
    SCAND_ENGINE_GPU = 2,
};

enum { SCAND_MAX_RANK = 8, SCAND_MAX_FIELDS = 16 };

/* Start from zeros: every field's zero is its default, and later versions add fields at the end.
 * What `strides`, `init` and the lists of fields point to is read during the submit.
 *
 * A job works on each line along `axis`. Its arrays have the shape in `extents`, but for these. Along the
 * axis, a reduce's `out`, `totals`, `inits` and a repeat's `in` have one element for each segment: just one,
 * whose stride is ignored, if lines are not cut. An indexed array has its length there, and a select's
 * outputs their room. `offsets`, `groups`, `run_keys` and an index are 1-D in a job of any rank: each has one
 * stride, and serves every line. */
typedef struct {
    uint64_t tag;       /* yours; it returns in the result, and names the job to scand_cancel */
    const scand_op *op; /* NULL: sum; or none, in a copy, a select or a repeat */
    scand_array in;     /* needs a type, unless there is an operator of your own or a record_size */
    scand_array out;    /* may be exactly `in`. Its type defaults to the input's, or to the operator's own */
    scand_array totals; /* optional, for a scan: what an inclusive one writes last in each line or segment */

    uint64_t extents[SCAND_MAX_RANK]; /* the number of elements in each dimension, and then zeros */
    uint32_t rank, axis;              /* a 1-D job may leave both 0 */

    uint32_t kind;     /* SCAND_SCAN, SCAND_REDUCE, SCAND_COPY, SCAND_SELECT, SCAND_REPEAT or SCAND_GROUP */
    uint32_t flags;    /* SCAND_EXCLUSIVE, SCAND_REVERSE, SCAND_SKIP_NAN, SCAND_LINKED, SCAND_EXACT */
    uint32_t acc_type; /* defaults to the output's type, or f64 to sum or multiply floats */
    uint32_t engine;   /* SCAND_ENGINE_ */

    /* Optional: one value, converted to the accumulator's type and folded in first. That type is also
     * init_type's default, if acc_type names it or it is the output's. So a sum of floats needs init_type. */
    const void *init;
    uint32_t init_type;

    uint32_t carry_count;  /* how many scand_carry lie at `carries` */
    scand_array carries;   /* folded in order, after `init`. Packed; their type is ignored */
    scand_array carry_out; /* optional: receives this job's carry. It may be one of `carries` */
    uint64_t first_index;  /* the position that argmin, argmax, `load` and a select give to element 0 */

    /* At most one of these four, or `groups`, cuts lines into segments. Each starts afresh from `init`. */
    uint64_t segment_length; /* every so many elements; the last may be short */
    scand_array offsets;     /* segment_count + 1 integers of 32 or 64 bits, from 0 up to the line's length */
    scand_array heads;       /* an element whose head is not zero starts a segment */
    scand_array keys;        /* a segment is a run of adjacent keys with the same bits */

    /* With `offsets` or `groups`, the number of segments in a line. With `heads` or `keys`, how many totals
     * and inits a line has room for: if that is too few the job fails, and its result has the number needed.
     * All lines must then have the same heads or keys, by strides of 0 in the other dimensions. */
    uint64_t segment_count;
    scand_array run_keys; /* optional, with `keys` and a reduce or `totals`: receives each segment's key */

    /* Optional, to gather and to scatter in any job: element i along the axis is in[in_index[i]], and result
     * i goes to out[out_index[i]]. An index holds integers of 32 or 64 bits. One that is negative, or not
     * below the length, fails the job. Where `out_index` repeats, any of those results may stay. An indexed
     * job cannot work in place. */
    scand_array in_index, out_index;
    uint64_t in_length, out_length; /* of an indexed `in` and `out`, along the axis */

    /* Optional, in place of `in` or `out` with its index and length: an array for each field in the
     * operator's scand_layout, in that order. Up to SCAND_MAX_FIELDS. */
    const scand_field_array *in_fields, *out_fields;
    uint32_t in_field_count, out_field_count;

    /* Optional, for a copy, select or repeat without an operator: elements are records of so many bytes, up
     * to 128, which move as they are. They have no type, and need no alignment. */
    uint64_t record_size;

    /* A select's. Give it just the outputs that you want, and `in` only for `out`, `others` or keep. They
     * stay as they were past what it writes. If one has too little room the job fails, but its result and
     * `kept_count` still have the number kept. To work in place, give room for every element. */
    scand_array mask;       /* not zero where an element is kept. Without it, keep decides */
    scand_array others;     /* receives the elements that are not kept, in order */
    scand_array positions;  /* receives those of the kept: integers of 32 or 64 bits */
    scand_array kept_count; /* receives one such integer */
    uint64_t room;          /* elements in `out` and in `positions` */
    uint64_t others_room;   /* elements in `others` */

    /* A fifth way to cut lines: an integer of any type for each place along the axis, in any order. Segment j
     * is the elements whose group is j, in their order. One that is negative, or not below segment_count,
     * fails the job. A scan's results stay at their elements' places, and positions count in the whole line.
     * A reduce by SCAND_COUNT needs no `in`, and then gives the groups' sizes. */
    scand_array groups;

    /* A group job's outputs, each optional: integers of 32 or 64 bits. Group j is the elements order[k], for
     * k from group_offsets[j] up to group_offsets[j + 1]. */
    scand_array order, group_offsets;

    /* Optional, in place of `init`: one for each line or segment. They need a type, unless they are the
     * accumulators of an operator of your own. They may be exactly `totals`, or a reduce's `out`. */
    scand_array inits;
} scand_job;

/* Later versions add fields at the end. */
typedef struct {
    uint64_t tag;
    /* Lines, or if they are cut the segments of each; of a select, the elements kept. 0 for a copy, or a scan
     * by heads or keys without totals or inits. */
    uint64_t segments;
    uint64_t engine_ns; /* how long the engine worked on it */
    uint32_t engine;    /* SCAND_ENGINE_CPU or SCAND_ENGINE_GPU; 0 if the job reached neither */
    uint32_t reserved;  /* 0 */
    scand_error error;  /* code 0: the job succeeded */
} scand_result;

/* The four calls below are these, given the sizes of the structs that the caller was compiled with. */
int scand_submit_sized(scand_client *client, const scand_job *jobs, int n, size_t job_size, scand_error *err);
int scand_enqueue_sized(scand_client *client, const scand_job *job, size_t job_size, void *stream,
                        scand_error *err);
int scand_reap_sized(scand_client *client, scand_result *results, int max, size_t result_size, int timeout_ms,
                     scand_error *err);
int scand_run_sized(scand_client *client, const scand_job *job, size_t job_size, scand_result *result,
                    size_t result_size, scand_error *err);

/* Hands jobs to the daemon, which runs a connection's jobs as if in order, and answers in order. Never
 * blocks. Returns how many of the `n` it took, from the first on (0: reap, then try again), or a negative
 * code. Each job taken yields exactly one result, even if the daemon dies; leave its arrays alone until then.
 * A job that is wrong in any way is taken too, and fails in its result. Jobs that find no room go out during
 * later calls, so reap, or poll scand_fd and reap, to keep them moving. It does not make the default
 * connection: without one it fails, since the jobs can have no buffers there. */
static inline int scand_submit(scand_client *client, const scand_job *jobs, int n, scand_error *err)
{
    return scand_submit_sized(client, jobs, n, sizeof *jobs, err);
}

/* Submits one job in a CUDA stream of the thread's context, as if it were a kernel: it starts when the stream
 * gets there, and the stream goes on when it has ended. NULL is the legacy default stream. Jobs still start
 * in the order of their connection, whatever their streams. It waits for the daemon only on first use and to
 * reconnect.
 *
 * Returns 0, and the job yields one result to reap; or a negative code, and nothing is enqueued. If the job
 * fails later or the daemon dies, the stream goes on all the same, so look at the result. */
static inline int scand_enqueue(scand_client *client, const scand_job *job, void *stream, scand_error *err)
{
    return scand_enqueue_sized(client, job, sizeof *job, stream, err);
}

/* Stores up to `max` results and returns how many, or a negative code; a job's own failure is in its result.
 * Waits up to `timeout_ms` for the first: 0 polls, and -1 waits for as long as a job is in flight. */
static inline int scand_reap(scand_client *client, scand_result *results, int max, int timeout_ms,
                             scand_error *err)
{
    return scand_reap_sized(client, results, max, sizeof *results, timeout_ms, err);
}

/* Runs one job and waits for it, leaving other jobs' results to scand_reap. Returns 0 or the job's error.
 * `result` may be NULL.
 *
 * Its arrays may lie in any memory, but what is outside this client's buffers is copied on its way: a long,
 * plain vector in chunks, with the help of threads that end with the call, and anything else whole. That
 * goes for an indexed array too, however few of its elements the job touches.
 *
 * GPU memory is not copied but lent, as by scand_buffer_lend, until the call returns. Like cudaMemcpy, the
 * call then first waits for the default stream. */
static inline int scand_run(scand_client *client, const scand_job *job, scand_result *result,
                            scand_error *err)
{
    return scand_run_sized(client, job, sizeof *job, result, sizeof *result, err);
}

/* Asks the daemon to stop every job with this tag whose result has not come, even one that another thread is
 * blocked on; those of the one-line calls have the tag 0. Returns how many it found, or a negative code.
 * Never blocks. Each still yields its one result: SCAND_ERR_CANCELLED, or its own if it ended first. */
int scand_cancel(scand_client *client, uint64_t tag, scand_error *err);

/* A descriptor that is readable while results wait, or a negative code. Poll it; never read or close it.
 * A wake-up may find nothing to reap. It is also readable for as long as the connection is lost. */
int scand_fd(scand_client *client);

/* ---- One-line calls ---- */

/* scand_run for the inclusive scan of `count` elements. `out` may be `in`, but may not otherwise overlap it.
 * An `out_type` of 0 is the default, as in a job. */
int scand_scan_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type, void *out,
                     uint32_t out_type, uint64_t count, scand_error *err);

/* The same for a reduction: `out` is one element. */
int scand_reduce_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type, void *out,
                       uint32_t out_type, uint64_t count, scand_error *err);

/* out[i] = in[0] + ... + in[i], in the types that the two pointers have. */
#define scand_cumsum(in, out, count, err) \
    scand_scan_array(NULL, NULL, in, SCAND_TYPE_OF(in), out, SCAND_TYPE_OF(out), count, err)

/* The next four move elements of `size` bytes, up to 128, as they are, from the `in_count` at `in` to the
 * `out_count` at `out`. An index or offsets hold integers of 32 or 64 bits, and a value that is out of range
 * fails the call. */

/* Writes the in[i] whose mask[i] is not zero to the start of `out`, in order, and returns how many they are,
 * or a negative code. It fails if they are more than `out_count`. `out` may be `in`, with the same count. */
int64_t scand_compress_array(scand_client *client, const void *in, uint64_t in_count, const void *mask,
                             uint32_t mask_type, void *out, uint64_t out_count, size_t size,
                             scand_error *err);

/* out[i] = in[index[i]], for each i below `out_count`. */
int scand_gather_array(scand_client *client, const void *in, uint64_t in_count, const void *index,
                       uint32_t index_type, void *out, uint64_t out_count, size_t size, scand_error *err);

/* out[index[i]] = in[i], for each i below `in_count`. The rest of `out` stays as it was. */
int scand_scatter_array(scand_client *client, const void *in, uint64_t in_count, const void *index,
                        uint32_t index_type, void *out, uint64_t out_count, size_t size, scand_error *err);

/* out[k] = in[i], for each k from offsets[i] up to offsets[i + 1]. There are `in_count` + 1 offsets, from 0
 * to `out_count`: a 0, and then the running sum of how often each element is wanted. */
int scand_repeat_array(scand_client *client, const void *in, uint64_t in_count, const void *offsets,
                       uint32_t offsets_type, void *out, uint64_t out_count, size_t size, scand_error *err);

/* The same four, with the types and the size that the pointers have. They compile only if `in` and `out`
 * point to one type, which may be a struct. */
#define scand_compress(in, in_count, mask, out, out_count, err) \
    SCAND_MOVE_(scand_compress_array, in, in_count, mask, out, out_count, err)
#define scand_gather(in, in_count, index, out, out_count, err) \
    SCAND_MOVE_(scand_gather_array, in, in_count, index, out, out_count, err)
#define scand_scatter(in, in_count, index, out, out_count, err) \
    SCAND_MOVE_(scand_scatter_array, in, in_count, index, out, out_count, err)
#define scand_repeat(in, in_count, offsets, out, out_count, err) \
    SCAND_MOVE_(scand_repeat_array, in, in_count, offsets, out, out_count, err)

#define SCAND_MOVE_(call, in, in_count, by, out, out_count, err) \
    call(NULL, in, in_count, by, SCAND_TYPE_OF(by), out, out_count, SCAND_SIZE_OF_BOTH_(in, out), err)

/* The next three take `count` integers at `groups`, in any order. One that is negative, or not below
 * `group_count`, fails the call. */

/* out[i] is the fold of those in[k], up to in[i], that are in the same group as it. `out` may be `in`. */
int scand_scan_by_group_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type,
                              const void *groups, uint32_t groups_type, uint64_t count, void *out,
                              uint32_t out_type, uint64_t group_count, scand_error *err);

/* out[j] is the fold of the in[i] whose group is j, for each j below `group_count`. With SCAND_COUNT, `in`
 * and its type may be NULL and 0, and `out` then receives the groups' sizes. */
int scand_reduce_by_group_array(scand_client *client, const scand_op *op, const void *in, uint32_t in_type,
                                const void *groups, uint32_t groups_type, uint64_t count, void *out,
                                uint32_t out_type, uint64_t group_count, scand_error *err);

/* A stable sort. It writes `count` positions and `group_count` + 1 offsets, integers of 32 or 64 bits: group
 * j is the elements order[k], for k from offsets[j] up to offsets[j + 1]. */
int scand_group_array(scand_client *client, const void *groups, uint32_t groups_type, uint64_t count,
                      void *order, uint32_t order_type, void *offsets, uint32_t offsets_type,
                      uint64_t group_count, scand_error *err);

/* Each group's running sum, sum and size, and the sort, in the types that the pointers have. */
#define scand_cumsum_by_group(in, groups, count, out, group_count, err)                                     \
    scand_scan_by_group_array(NULL, NULL, SCAND_TYPED_(in), SCAND_TYPED_(groups), count, SCAND_TYPED_(out), \
                              group_count, err)
#define scand_sum_by_group(in, groups, count, out, group_count, err)                       \
    scand_reduce_by_group_array(NULL, NULL, SCAND_TYPED_(in), SCAND_TYPED_(groups), count, \
                                SCAND_TYPED_(out), group_count, err)
#define scand_bincount(groups, count, out, group_count, err)                                                \
    scand_reduce_by_group_array(NULL, SCAND_COUNT, NULL, 0, SCAND_TYPED_(groups), count, SCAND_TYPED_(out), \
                                group_count, err)
#define scand_group(groups, count, order, offsets, group_count, err)                                 \
    scand_group_array(NULL, SCAND_TYPED_(groups), count, SCAND_TYPED_(order), SCAND_TYPED_(offsets), \
                      group_count, err)

#define SCAND_TYPED_(pointer) pointer, SCAND_TYPE_OF(pointer)

#ifdef __cplusplus
}
#endif

/* SCAND_TYPE_OF(pointer) is the element type that the pointer points to. */
#define SCAND_EACH_C_TYPE_(X)                                   \
    X(char, (char)-1 < 0 ? SCAND_I8 : SCAND_U8)                 \
    X(signed char, SCAND_I8)                                    \
    X(unsigned char, SCAND_U8)                                  \
    X(short, SCAND_I16)                                         \
    X(unsigned short, SCAND_U16)                                \
    X(int, SCAND_I32)                                           \
    X(unsigned, SCAND_U32)                                      \
    X(long, sizeof(long) == 8 ? SCAND_I64 : SCAND_I32)          \
    X(unsigned long, sizeof(long) == 8 ? SCAND_U64 : SCAND_U32) \
    X(long long, SCAND_I64)                                     \
    X(unsigned long long, SCAND_U64)                            \
    X(float, SCAND_F32)                                         \
    X(double, SCAND_F64)

#ifdef __cplusplus
#define SCAND_OVERLOAD_(c_type, type)              \
    inline uint32_t scand_type_of_(const c_type *) \
    {                                              \
        return (type);                             \
    }
extern "C++" {
SCAND_EACH_C_TYPE_(SCAND_OVERLOAD_)
SCAND_OVERLOAD_(bool, SCAND_BOOL)
/* std::complex, without its heavy header. */
template <template <class> class Complex>
uint32_t scand_type_of_(const Complex<float> *, decltype(Complex<float>().imag()) = 0)
{
    return SCAND_C64;
}
template <template <class> class Complex>
uint32_t scand_type_of_(const Complex<double> *, decltype(Complex<double>().imag()) = 0)
{
    return SCAND_C128;
}
template <class Element> struct scand_bytes_of_ {
    static_assert(__is_trivially_copyable(Element), "scand moves elements as bytes");
    char bytes[sizeof(Element)];
};
template <class Element> scand_bytes_of_<Element> scand_in_and_out_of_one_type_(const Element *, Element *);
}
#define SCAND_TYPE_OF(pointer) scand_type_of_(pointer)
#define SCAND_SIZE_OF_BOTH_(in, out) sizeof(scand_in_and_out_of_one_type_(in, out))
#else
/* clang-format off */
#define SCAND_ASSOCIATION_(c_type, type) c_type: (type),
#define SCAND_TYPE_OF(pointer)                                            \
    ((uint32_t)_Generic(*(pointer), SCAND_EACH_C_TYPE_(SCAND_ASSOCIATION_) \
        float _Complex: SCAND_C64, double _Complex: SCAND_C128, _Bool: SCAND_BOOL))
#define SCAND_SIZE_OF_BOTH_(in, out)                                                       \
    sizeof(struct {                                                                        \
        _Static_assert(sizeof((in) - (out)) && /* which takes only pointers to one type */ \
                           _Generic((out) + 0, void *: 0, default: 1),                     \
                       "in and out must point to one type, which is not void");            \
        char bytes[sizeof *(out)];                                                         \
    })
/* clang-format on */
#endif

#endif
