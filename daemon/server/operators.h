/* One connection's operators, by the ids that the client gave them. The id holds a reference to the
 * registration, and so does each call that uses it; the last one lets go of the catalog's operator, in a
 * chore. Its service's thread only, but for registration_parse. */
#ifndef SCAND_OPERATORS_H
#define SCAND_OPERATORS_H

#include "daemon/server/catalog.h"
#include "proto/scand.pb-c.h"

struct registration;

/* It must outlive the chores that it submits. */
struct operator_table {
    struct catalog *catalog;
    struct account *account;
    struct task_queue *chores;
    void *tree; /* tsearch's */
};

/* Takes the id for a file that has yet to be parsed, and gives the caller a reference. */
int operator_table_add(struct operator_table *table, const Wire__CreateOperator *creation,
                       struct registration **out, scand_error *err);

/* Makes the operator, and a description that the caller must free. Call it from a chore. */
int registration_parse(struct registration *registration, Wire__Operator **description, scand_error *err);

/* Ends what operator_table_add began: jobs may now use the operator, or, if it was refused, its id is free.
 */
void registration_settle(struct registration *registration);

/* Gives the caller a reference, which keeps `*op` alive. */
int operator_table_find(struct operator_table *table, uint64_t id, struct registration **out,
                        const scand_op **op, scand_error *err);

/* NULL is ignored. */
void registration_release(struct registration *registration);

/* Frees the id. Returns whether it was in use. */
bool operator_table_remove(struct operator_table *table, uint64_t id);
void operator_table_clear(struct operator_table *table);

#endif
