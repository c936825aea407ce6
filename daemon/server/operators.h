/* One connection's operators, each of which holds one of the catalog's. Its I/O thread only, but for
 * operator_fill. */
#ifndef SCAND_OPERATORS_H
#define SCAND_OPERATORS_H

#include "daemon/server/catalog.h"
#include "daemon/server/handles.h"
#include "proto/scand.pb-c.h"

struct operator_table {
    struct handle_table handles;
    struct catalog *catalog;
};

struct operator_table operator_table_make(struct catalog *catalog, struct account *account,
                                          struct task_queue *blocking);

/* A handle_add, for a file that has yet to be parsed. If it succeeds, operator_fill must follow. */
int operator_table_add(struct operator_table *table, const Wire__CreateOperator *creation,
                       struct handle **out, scand_error *err);

/* Makes the operator, and a description that the caller must free. It may block. */
int operator_fill(struct handle *handle, Wire__Operator **description, scand_error *err);

/* A handle_find. The reference keeps `*op` alive. */
int operator_table_find(struct operator_table *table, uint64_t id, struct handle **out, const scand_op **op,
                        scand_error *err);

#endif
