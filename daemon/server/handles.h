/* Things that a client has numbered: buffers and operators. The id holds a reference, and so does each call
 * that uses the thing, so a client cannot take it from under an engine. Filling one, and emptying it after
 * its last reference, are blocking work. All else is for its I/O thread. */
#ifndef SCAND_HANDLES_H
#define SCAND_HANDLES_H

#include "daemon/sched/scheduler.h"

struct call;

/* The first member of what it stands for. */
struct handle {
    uint64_t id; /* first, so that a pointer to an id serves as a key */
    struct handle_table *table;
    size_t references;
    bool is_filled; /* set by the blocking work that fills it */
    bool is_usable;
    struct task disposal;
    struct call *recall; /* finishes after that; or NULL */
};

struct handle_kind {
    const char *noun; /* with its article */
    size_t size;
    enum quota quota; /* each one that is filled counts as 1 */
    int (*fill)(struct call *creation, scand_error *err);
    void (*empty)(struct handle *handle);
};

extern const struct handle_kind buffer_kind, operator_kind;

/* One connection's handles of one kind. */
struct handle_table {
    const struct handle_kind *kind;
    struct connection *connection;
    void *tree; /* tsearch's: no choice of ids can make it slow */
};

/* Takes the id for a thing of zeros, and gives the call a reference to it. A failure is the call's error. */
int handle_add(struct handle_table *table, uint64_t id, struct call *creation);

/* Fills the call's handle, if it has one, and finishes the call. If filling fails, the id is free again. */
void handle_fill(struct call *creation);

/* Gives the caller a reference; NULL if nothing that jobs may use has that id. */
struct handle *handle_find(struct handle_table *table, uint64_t id);

/* NULL is ignored. */
void handle_release(struct handle *handle);

/* Frees the id. Returns whether it was in use; if so `recall`, unless NULL, finishes once the thing is gone.
 */
bool handle_remove(struct handle_table *table, uint64_t id, struct call *recall);
void handle_remove_all(struct handle_table *table);

/* handle_find and handle_release, for callers that know only the buffer. */
struct buffer *buffer_find(struct handle_table *table, uint64_t id);
void buffer_release(struct buffer *buffer);

#endif
