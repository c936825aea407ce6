#include "daemon/server/operators.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/server/description.h"
#include "proto/packet.h"

_Static_assert((int)USER_OP_MAX_SOURCE < (int)PACKET_MAX_SOURCE, "a source that was cut must be refused");

struct registration {
    struct handle handle;
    char *file; /* the source and then the file's name, until they are parsed */
    size_t source_size;
    const scand_op *op;
};

static struct registration *registration_of(struct handle *handle)
{
    return CONTAINER_OF(handle, struct registration, handle);
}

static struct catalog *catalog_of(const struct handle *handle)
{
    return CONTAINER_OF(handle->table, struct operator_table, handles)->catalog;
}

static int fail_for_memory(scand_error *err)
{
    return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for an operator");
}

/* ---- Blocking work ---- */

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
        return fail_for_memory(err);
    }
    status = catalog_acquire(catalog_of(&registration->handle), user, &registration->op, err);
    if (status < 0)
        free(made);
    else
        *description = made;
    return status;
}

int operator_fill(struct handle *handle, Wire__Operator **description, scand_error *err)
{
    struct registration *registration = registration_of(handle);
    int status = account_charge(handle->table->account, QUOTA_OPERATORS, 1, err);
    if (status == 0 && (status = make_op(registration, description, err)) < 0)
        account_refund(handle->table->account, QUOTA_OPERATORS, 1);
    handle->is_filled = status >= 0;
    free(registration->file);
    registration->file = NULL;
    return status;
}

static void empty_operator(struct handle *handle)
{
    catalog_release(catalog_of(handle), registration_of(handle)->op);
    account_refund(handle->table->account, QUOTA_OPERATORS, 1);
}

/* ---- The table ---- */

struct operator_table operator_table_make(struct catalog *catalog, struct account *account,
                                          struct task_queue *blocking)
{
    static const struct handle_kind kind = {"an operator", sizeof(struct registration), empty_operator};
    return (struct operator_table){{.kind = &kind, .account = account, .blocking = blocking}, catalog};
}

int operator_table_add(struct operator_table *table, const Wire__CreateOperator *creation,
                       struct handle **out, scand_error *err)
{
    size_t size = creation->source.len, name_size = strlen(creation->file_name) + 1;
    char *file = malloc(size + name_size);
    if (!file)
        return fail_for_memory(err);
    int status = handle_add(&table->handles, creation->operator_id, out, err);
    if (status < 0) {
        free(file);
        return status;
    }
    if (size > 0)
        memcpy(file, creation->source.data, size);
    memcpy(file + size, creation->file_name, name_size);
    registration_of(*out)->file = file;
    registration_of(*out)->source_size = size;
    return 0;
}

int operator_table_find(struct operator_table *table, uint64_t id, struct handle **out, const scand_op **op,
                        scand_error *err)
{
    if (!(*out = handle_find(&table->handles, id)))
        return fail(err, SCAND_ERR_INVALID, "op: this connection has no operator %" PRIu64, id);
    *op = registration_of(*out)->op;
    return 0;
}
