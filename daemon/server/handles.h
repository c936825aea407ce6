/* Things that a client has numbered: buffers and operators. The id holds a reference, and so does each call
 * that uses the thing, so a client cannot take it from under an engine. The last reference empties it in a
 * piece of blocking work. Its I/O thread only. */
#ifndef SCAND_HANDLES_H
#define SCAND_HANDLES_H

#include "daemon/sched/scheduler.h"

/* The first member of what it stands for. */
struct handle {
    uint64_t id; /* first, so that a pointer to an id serves as a key */
    struct handle_table *table;
    size_t references;
    bool is_filled; /* set by the blocking work that fills it */
    bool is_usable;
    struct task disposal;
};

struct handle_kind {
    const char *noun; /* with its article */
    size_t size;
    void (*empty)(struct handle *handle); /* as blocking work, and only if it was filled */
};

/* One connection's handles of one kind. It must outlive the work that it submits. */
struct handle_table {
    const struct handle_kind *kind;
    struct account *account;
    struct task_queue *blocking;
    void *tree; /* tsearch's: no choice of ids can make it slow */
};

/* Takes the id for a thing of zeros, which has yet to be filled, and gives the caller a reference. */
int handle_add(struct handle_table *table, uint64_t id, struct handle **out, scand_error *err);

/* Ends what handle_add began: jobs may now use the thing, or, if it was not filled, its id is free. */
void handle_settle(struct handle *handle);

/* Gives the caller a reference; NULL if nothing that jobs may use has that id. */
struct handle *handle_find(struct handle_table *table, uint64_t id);

/* NULL is ignored. */
void handle_release(struct handle *handle);

/* Frees the id. Returns whether it was in use. */
bool handle_remove(struct handle_table *table, uint64_t id);
void handle_remove_all(struct handle_table *table);

#endif
