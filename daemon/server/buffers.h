/* One connection's buffers, and the memory behind them. Its I/O thread only, but for buffer_fill. */
#ifndef SCAND_BUFFERS_H
#define SCAND_BUFFERS_H

#include "daemon/server/handles.h"

struct buffer_table {
    struct handle_table handles;
    struct engines engines;
};

struct buffer_table buffer_table_make(struct engines engines, struct account *account,
                                      struct task_queue *blocking);

/* A handle_add, for a buffer that has no memory yet. */
int buffer_table_add(struct buffer_table *table, uint64_t id, uint32_t where, uint64_t size,
                     struct handle **out, scand_error *err);

/* Gives it its memory: for a host buffer, that of `fd`, which stays the caller's. It may block. */
int buffer_fill(struct handle *handle, int fd, scand_error *err);

/* handle_find and handle_release, for those who know only the buffer. */
struct buffer *buffer_table_find(struct buffer_table *table, uint64_t id);
void buffer_release(struct buffer *buffer);

#endif
