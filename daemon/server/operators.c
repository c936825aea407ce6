#include "daemon/server/operators.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/server/description.h"
#include "daemon/server/ids.h"
#include "proto/packet.h"

_Static_assert((int)USER_OP_MAX_SOURCE < (int)PACKET_MAX_SOURCE, "a source that was cut must be refused");

struct registration {
    uint64_t id; /* first, so that a pointer to an id serves as a key */
    struct operator_table *table;
    size_t references;
    bool is_usable;
    struct task disposal;

    /* The chores' until it is settled. */
    char *file; /* the source and then the file's name, until they are parsed */
    size_t source_size;
    const scand_op *op; /* NULL if the file was refused */
};

static int fail_for_memory(uint64_t id, scand_error *err)
{
    return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for operator %" PRIu64, id);
}

/* ---- In chores ---- */

static int make_op(struct registration *registration, Wire__Operator **description, scand_error *err)
{
    struct user_op *user;
    size_t size = registration->source_size;
    int status = user_op_create(registration->file + size, registration->file, size, &user, err);
    if (status < 0)
        return status;

    /* From this very file, since the catalog's operator may have come from another client's. */
    Wire__Operator *made = description_create(user);
    if (!made) {
        user_op_destroy(user);
        return fail_for_memory(registration->id, err);
    }
    status = catalog_acquire(registration->table->catalog, user, &registration->op, err);
    if (status < 0)
        free(made);
    else
        *description = made;
    return status;
}

int registration_parse(struct registration *registration, Wire__Operator **description, scand_error *err)
{
    struct account *account = registration->table->account;
    int status = account_charge(account, QUOTA_OPERATORS, 1, err);
    if (status == 0 && (status = make_op(registration, description, err)) < 0)
        account_refund(account, QUOTA_OPERATORS, 1);
    free(registration->file);
    registration->file = NULL;
    return status;
}

static void let_go_of_op(struct task *task)
{
    struct registration *registration = CONTAINER_OF(task, struct registration, disposal);
    if (!registration->op)
        return;
    catalog_release(registration->table->catalog, registration->op);
    account_refund(registration->table->account, QUOTA_OPERATORS, 1);
}

/* ---- References ---- */

static void free_registration(struct task *task)
{
    free(CONTAINER_OF(task, struct registration, disposal));
}

void registration_release(struct registration *registration)
{
    if (!registration || --registration->references > 0)
        return;
    registration->disposal = (struct task){.chore = let_go_of_op, .done = free_registration};
    scheduler_submit(registration->table->chores, &registration->disposal);
}

static void release_node(void *registration)
{
    registration_release(registration);
}

/* ---- Ids ---- */

static int check_id(const struct operator_table *table, uint64_t id, scand_error *err)
{
    if (id == 0)
        return fail(err, SCAND_ERR_INVALID, "an operator's id cannot be 0");
    if (ids_find(&table->tree, id))
        return fail(err, SCAND_ERR_INVALID, "this connection already has an operator %" PRIu64, id);
    return 0;
}

int operator_table_add(struct operator_table *table, const Wire__CreateOperator *creation,
                       struct registration **out, scand_error *err)
{
    uint64_t id = creation->operator_id;
    int status = check_id(table, id, err);
    if (status < 0)
        return status;

    size_t size = creation->source.len, name_size = strlen(creation->file_name) + 1;
    char *file = malloc(size + name_size);
    struct registration *registration = file ? malloc(sizeof *registration) : NULL;
    if (registration)
        *registration = (struct registration){
            .id = id, .table = table, .references = 2, .file = file, .source_size = size};
    if (!registration || !tsearch(registration, &table->tree, ids_compare)) {
        free(registration);
        free(file);
        return fail_for_memory(id, err);
    }
    if (size > 0)
        memcpy(file, creation->source.data, size);
    memcpy(file + size, creation->file_name, name_size);
    *out = registration;
    return 0;
}

void registration_settle(struct registration *registration)
{
    registration->is_usable = registration->op;
    /* The client may have destroyed it meanwhile, and given its id to another. */
    if (!registration->op && ids_find(&registration->table->tree, registration->id) == registration)
        operator_table_remove(registration->table, registration->id);
}

int operator_table_find(struct operator_table *table, uint64_t id, struct registration **out,
                        const scand_op **op, scand_error *err)
{
    struct registration *registration = ids_find(&table->tree, id);
    if (!registration || !registration->is_usable)
        return fail(err, SCAND_ERR_INVALID, "op: this connection has no operator %" PRIu64, id);
    registration->references++;
    *out = registration;
    *op = registration->op;
    return 0;
}

bool operator_table_remove(struct operator_table *table, uint64_t id)
{
    struct registration *registration = ids_find(&table->tree, id);
    if (!registration)
        return false;
    tdelete(&id, &table->tree, ids_compare);
    registration_release(registration);
    return true;
}

void operator_table_clear(struct operator_table *table)
{
    tdestroy(table->tree, release_node);
    table->tree = NULL;
}
