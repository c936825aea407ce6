/* libscand-mpi: scans and reductions of one array that is spread over a communicator, in rank order.
 *
 *     scand_mpi_scan_array(MPI_COMM_WORLD, NULL, SCAND_SUM,
 *                          SCAND_EXCLUSIVE, sizes, SCAND_I32,
 *                          offsets, SCAND_I64, count, &total, &err);
 *
 * Each rank's own daemon works on that rank's part, which may be empty. The parts are folded in order, so a
 * result's bits do not depend on the MPI library. Without SCAND_EXACT they may depend on where the array is
 * cut.
 *
 * Every call is collective over an intracommunicator, and blocks. All ranks return the same: 0, or the
 * negative SCAND_ERR_ code of the lowest rank that failed first, whose message starts "rank 3: ". Ranks that
 * disagree on the job fail before anything is written. After other failures, any rank's output may be written
 * in part. A failure of MPI itself goes to the communicator's error handler, and is SCAND_ERR_SYSTEM if that
 * returns. */
#ifndef SCAND_MPI_H
#define SCAND_MPI_H

#include <mpi.h>
#include <scand.h>

#ifdef __cplusplus
extern "C" {
#endif

/* scand_mpi_run is this, given the sizes of the structs that the caller was compiled with. */
int scand_mpi_run_sized(MPI_Comm comm, scand_client *client, const scand_job *job, size_t job_size,
                        scand_result *result, size_t result_size, scand_error *err);

/* scand_run on the whole array. The job is a scan or a reduce without segments, `inits`, an index or lists of
 * fields, and not linked.
 *
 * `in`, a scan's `out`, `extents` and `engine` are this rank's own. With no elements, those arrays need only
 * their types. All else speaks of the whole array, and must be the same on every rank: the operator (a user's
 * is made by each rank from the same source), the types and the flags; the values of `init` and `carries`,
 * which enter once; `first_index`, the position of rank 0's first element; and whether there is a `totals` or
 * a `carry_out`. Every rank receives those two, or a reduce's `out`, folded from the same bits.
 *
 * An array of several dimensions is spread along its axis, so its other extents are the same on every rank.
 * Such a job names `out.type`, unless its operator is a user's, and has no carries or `first_index`. Its
 * arrays must not overlap, unless `out` is exactly `in`; that is not checked.
 *
 * `result` may be NULL. Its `engine` is the one that last folded elements for this rank, or 0 if none did. */
static inline int scand_mpi_run(MPI_Comm comm, scand_client *client, const scand_job *job,
                                scand_result *result, scand_error *err)
{
    return scand_mpi_run_sized(comm, client, job, sizeof *job, result, sizeof *result, err);
}

/* scand_scan_array on the whole array, of which this rank has `count` elements. `flags` are a
 * job's. `total` receives one element of the output's type; it is NULL on all ranks or on none. */
int scand_mpi_scan_array(MPI_Comm comm, scand_client *client, const scand_op *op, uint32_t flags,
                         const void *in, uint32_t in_type, void *out, uint32_t out_type, uint64_t count,
                         void *total, scand_error *err);

/* The same for a reduction: `out` is one element, which every rank receives. */
int scand_mpi_reduce_array(MPI_Comm comm, scand_client *client, const scand_op *op, uint32_t flags,
                           const void *in, uint32_t in_type, void *out, uint32_t out_type, uint64_t count,
                           scand_error *err);

/* Where a rank's kept elements belong among those of the whole array. */
typedef struct {
    uint64_t count;  /* kept by this rank */
    uint64_t offset; /* kept by the lower ranks */
    uint64_t total;  /* kept by all */
} scand_mpi_kept;

/* scand_mpi_select is this, given the size of the job that the caller was compiled with. */
int scand_mpi_select_sized(MPI_Comm comm, scand_client *client, const scand_job *job, size_t job_size,
                           scand_mpi_kept *kept, scand_error *err);

/* Runs a SCAND_SELECT job on each rank's part. What it keeps stays on that rank, but `positions` count in the
 * whole array, from `first_index`. That, the operator, `record_size` and the types of `in` and `out` must be
 * the same on every rank. `kept` may be NULL. */
static inline int scand_mpi_select(MPI_Comm comm, scand_client *client, const scand_job *job,
                                   scand_mpi_kept *kept, scand_error *err)
{
    return scand_mpi_select_sized(comm, client, job, sizeof *job, kept, err);
}

/* What the Fortran module scand_mpi calls: scand_mpi_select or scand_mpi_run, by the job's kind, with a
 * Fortran handle for the communicator. `err` is required. If it holds an error already, this rank has refused
 * its arguments, and all ranks fail. */
int scand_mpi_fortran(int comm, scand_client *client, const scand_job *job, size_t job_size,
                      scand_mpi_kept *kept, scand_error *err);

#ifdef __cplusplus
}
#endif

#endif
