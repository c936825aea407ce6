/* One connection's buffers, by the names that the client gave them. The name holds a reference, and so does
 * each request that uses the buffer, so a client cannot take memory from under an engine. The last reference
 * frees it in a chore. Its service's thread only, but for buffer_fill. */
#ifndef SCAND_BUFFERS_H
#define SCAND_BUFFERS_H

#include "daemon/sched/scheduler.h"

/* It must outlive the chores that it submits. */
struct buffer_table {
    struct engines engines;
    struct account *account;
    struct task_queue *chores;
    void *tree; /* tsearch's: no choice of names can make it slow */
};

/* Takes the name for a buffer that has no memory yet, and gives the caller a reference. */
int buffer_table_add(struct buffer_table *table, uint64_t name, uint32_t where, uint64_t size,
                     struct buffer **out, scand_error *err);

/* Gives it its memory: for a host buffer, that of `fd`, which stays the caller's. Call it from a chore. */
int buffer_fill(struct buffer *buffer, int fd, scand_error *err);

/* Ends what buffer_table_add began: jobs may now use the buffer, or, if it was not filled, its name is free.
 */
void buffer_settle(struct buffer *buffer);

/* Gives the caller a reference to the buffer of that name; NULL if there is none that jobs may use. */
struct buffer *buffer_table_find(struct buffer_table *table, uint64_t name);

void buffer_release(struct buffer *buffer);

/* Frees the name. Returns whether it was in use. */
bool buffer_table_remove(struct buffer_table *table, uint64_t name);
void buffer_table_clear(struct buffer_table *table);

#endif
