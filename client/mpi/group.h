/* The ranks of one call, and all that passes between them. A rank that fails notes it in `error` and goes on
 * to the next group_agree, so every rank makes the same MPI calls, and none waits for one that has left.
 * Functions return 0 or a negative code. */
#ifndef SCAND_MPI_GROUP_H
#define SCAND_MPI_GROUP_H

#include "client/mpi/message.h"
#include "scand.h"

struct group {
    void (*pass)(struct group *group, struct message *message); /* If it fails, it may say why in `error`. */
    void *comm;
    int rank, size;
    scand_error error; /* this rank's, until group_agree makes it everyone's */
};

/* Fails on every rank, with the same error, if any has one. */
int group_agree(struct group *group);

int group_broadcast(struct group *group, int root, void *data, size_t size);

/* The sum of the lower ranks' counts. */
int group_count_before(struct group *group, uint64_t count, uint64_t *before);

/* Every rank's `size` bytes, in rank order. */
int group_gather(struct group *group, const void *own, void *all, size_t size);

/* Each rank sends a slice to each, or all get each one's. An element has `size` bytes. */
int group_exchange(struct group *group, const void *from, struct slices sent, void *to,
                   struct slices received, size_t size);
int group_gather_slices(struct group *group, const void *own, void *all, struct slices slices, size_t size);

/* Fails on every rank if any has failed, or if its job or its start, which may be NULL, differs from rank
 * 0's. Otherwise finds the sum of the lower ranks' first extents. */
int group_begin(struct group *group, const scand_job *job, const scand_carry *start, uint64_t *before);

#endif
