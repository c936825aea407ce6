/* All that the ranks of a call need of MPI. mpi.c does it with the MPI that it is linked to, and the Python
 * package with mpi4py, so that one wheel serves any MPI. client/python/scand/mpi.py repeats these types. */
#ifndef SCAND_MPI_MESSAGE_H
#define SCAND_MPI_MESSAGE_H

#include <stddef.h>

enum pattern {
    PATTERN_LEAST,         /* MPI_Allreduce of one int, by MPI_MIN */
    PATTERN_SUM_SO_FAR,    /* MPI_Scan of one uint64_t, by MPI_SUM */
    PATTERN_BROADCAST,     /* MPI_Bcast of the element at `to` */
    PATTERN_GATHER,        /* MPI_Allgather of one element */
    PATTERN_GATHER_SLICES, /* MPI_Allgatherv */
    PATTERN_EXCHANGE,      /* MPI_Alltoallv */
};

/* Counts and displacements, in elements, with one of each for each rank. */
struct slices {
    int *counts, *starts;
};

struct message {
    enum pattern pattern;
    int root;
    const void *from;
    void *to;
    size_t size; /* of an element */
    struct slices sent, received;
    int is_done; /* set by whoever passes it, unless that fails */
};

#endif
