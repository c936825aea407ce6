/* A connection's operators. Each is parsed, described to its client, and holds one of the catalog's. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/server/call.h"
#include "daemon/server/catalog.h"

_Static_assert((int)USER_OP_MAX_SOURCE < (int)PACKET_MAX_SOURCE, "a source that was cut must be refused");

struct registration {
    struct handle handle;
    const scand_op *op;

    /* Charged in full even if the operator is shared, since the others may leave. */
    uint64_t bytes, kernel_bytes;
};

static struct registration *registration_of(struct handle *handle)
{
    return CONTAINER_OF(handle, struct registration, handle);
}

/* ---- Blocking work ---- */

struct description {
    Wire__Operator message; /* first, so that its address is the block's */
    Wire__Type types[USER_ROLES], *type_pointers[USER_ROLES];
    Wire__Field *field_pointers[USER_ROLES][USER_OP_MAX_SIZE];
    struct described_field {
        Wire__Field message;
        char path[USER_OP_MAX_PATH + 1];
    } fields[];
};

static Wire__Field *describe_leaf(const struct user_leaf *leaf, struct described_field *field)
{
    wire__field__init(&field->message);
    field->message.path = memcpy(field->path, leaf->path, sizeof field->path);
    field->message.type = leaf->type;
    field->message.offset = leaf->offset;
    return &field->message;
}

/* One block, which keeps no pointer into `op`. NULL if there is no memory. */
static Wire__Operator *describe(const struct user_op *op)
{
    size_t field_count = op->in.leaf_count + op->acc.leaf_count + op->out.leaf_count;
    struct description *description =
        malloc(sizeof *description + field_count * sizeof(struct described_field));
    if (!description)
        return NULL;
    wire__operator__init(&description->message);
    description->message.has_identity = op->has_identity;
    description->message.n_types = USER_ROLES;
    description->message.types = description->type_pointers;

    struct described_field *field = description->fields;
    for (enum user_role role = 0; role < USER_ROLES; role++) {
        const struct user_type *from = user_op_type(op, role);
        Wire__Type *type = description->type_pointers[role] = &description->types[role];
        wire__type__init(type);
        type->size = from->size;
        type->alignment = from->alignment;
        type->n_fields = from->leaf_count;
        type->fields = description->field_pointers[role];
        for (uint32_t i = 0; i < from->leaf_count; i++)
            type->fields[i] = describe_leaf(&from->leaves[i], field++);
    }
    return &description->message;
}

/* Takes `user`, whatever happens. */
static int acquire_and_charge(struct registration *registration, struct user_op *user, scand_error *err)
{
    struct connection *connection = registration->handle.table->connection;
    int status = catalog_acquire(connection->io_thread->catalog, user, &registration->op, err);
    if (status < 0)
        return status;
    const scand_op *op = registration->op;
    registration->bytes = user_op_footprint(op->user) + evaluator_footprint(op->evaluator);
    scand_error cause;
    status = account_charge(&connection->client.account, QUOTA_MAPPED, registration->bytes, &cause);
    if (status == 0)
        return 0;
    catalog_release(connection->io_thread->catalog, op);
    return fail(err, status, "the operator takes memory: %s", cause.message);
}

static int fill_operator(struct call *creation, scand_error *err)
{
    struct user_op *user;
    int status = user_op_create(creation->file + creation->source_size, creation->file, creation->source_size,
                                &user, err);
    if (status < 0)
        return status;

    /* The client is told its own names, which the catalog does not keep. */
    Wire__Operator *description = describe(user);
    if (!description) {
        user_op_destroy(user);
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for an operator");
    }
    status = acquire_and_charge(registration_of(creation->handle), user, err);
    if (status < 0)
        free(description);
    else
        creation->description = description;
    return status;
}

static void empty_operator(struct handle *handle)
{
    struct connection *connection = handle->table->connection;
    catalog_release(connection->io_thread->catalog, registration_of(handle)->op);
    account_refund(&connection->client.account, QUOTA_MAPPED, registration_of(handle)->bytes);
    account_refund(&connection->client.account, QUOTA_DEVICE, registration_of(handle)->kernel_bytes);
}

const struct handle_kind operator_kind = {"an operator", sizeof(struct registration), QUOTA_OPERATORS,
                                          fill_operator, empty_operator};

/* ---- The I/O thread ---- */

/* The packet does not last until the file is parsed. */
static int copy_file(struct call *call, const Wire__CreateOperator *creation, scand_error *err)
{
    size_t size = call->source_size = creation->source.len, name_size = strlen(creation->file_name) + 1;
    if (!(call->file = malloc(size + name_size)))
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for an operator");
    if (size > 0)
        memcpy(call->file, creation->source.data, size);
    memcpy(call->file + size, creation->file_name, name_size);
    return 0;
}

void operator_creation_accept(struct call *call, const Wire__CreateOperator *creation)
{
    if (decode_check_fields(&creation->base, &call->task.error) == 0 &&
        copy_file(call, creation, &call->task.error) == 0)
        handle_add(&call->connection->operators, creation->operator_id, call);
    handle_fill(call);
}

int operator_find(struct call *job, uint64_t id, const scand_op **op, scand_error *err)
{
    if (!(job->handle = handle_find(&job->connection->operators, id)))
        return fail(err, SCAND_ERR_INVALID, "op: this connection has no operator %" PRIu64, id);
    *op = registration_of(job->handle)->op;
    return 0;
}

int operator_charge_kernels(struct call *job, scand_error *err)
{
    struct registration *registration = registration_of(job->handle);
    uint64_t unpaid = *registration->op->kernel_bytes - registration->kernel_bytes;
    scand_error cause;
    if (unpaid > 0 && account_charge(&job->connection->client.account, QUOTA_DEVICE, unpaid, &cause) < 0)
        return fail(err, cause.code, "the operator's kernels take GPU memory: %s", cause.message);
    registration->kernel_bytes += unpaid;
    return 0;
}
