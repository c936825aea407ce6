/* Users' operators. Only the daemon reads the source; a handle keeps it, and what the daemon derived from it.
 * Any thread. */
#include "client/lib/handles/operator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/hash.h"

static int fail_for_memory(scand_error *err)
{
    return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the operator's handle");
}

/* ---- What the daemon derived ---- */

/* Jobs are encoded and staged by these sizes. */
static bool is_sound(const Wire__Operator *description)
{
    if (!description || description->n_types != OP_ROLES)
        return false;
    for (size_t role = 0; role < OP_ROLES; role++) {
        const Wire__Type *type = description->types[role];
        if (type->size == 0 || type->size > ELEMENT_MAX_SIZE || type->n_fields == 0)
            return false;
    }
    return true;
}

static int describe(struct op_handle *handle, const Wire__Operator *description, scand_error *err)
{
    if (handle->fields)
        return 0; /* from an earlier daemon, and the same source. The program may point to them */
    if (!is_sound(description))
        return fail(err, SCAND_ERR_PROTOCOL, "the daemon's description of the operator is malformed");
    size_t count = 0, path_bytes = 0;
    for (size_t role = 0; role < OP_ROLES; role++)
        for (size_t i = 0; i < description->types[role]->n_fields; i++, count++)
            path_bytes += strlen(description->types[role]->fields[i]->path) + 1;
    scand_field *field = handle->fields = malloc(count * sizeof *field + path_bytes);
    if (!field)
        return fail_for_memory(err);

    char *path = (char *)(field + count);
    for (size_t role = 0; role < OP_ROLES; role++) {
        const Wire__Type *type = description->types[role];
        handle->layouts[role] = (scand_layout){.size = type->size,
                                               .alignment = type->alignment,
                                               .type = *type->fields[0]->path ? 0 : type->fields[0]->type,
                                               .field_count = (uint32_t)type->n_fields,
                                               .fields = field};
        for (size_t i = 0; i < type->n_fields; i++) {
            *field++ = (scand_field){path, type->fields[i]->type, type->fields[i]->offset};
            path = stpcpy(path, type->fields[i]->path) + 1;
        }
    }
    handle->has_identity = description->has_identity;
    return 0;
}

const scand_layout *scand_op_layout(const scand_op *op, uint32_t role)
{
    return op && op->handle && role < OP_ROLES ? &op->handle->layouts[role] : NULL;
}

const char *scand_op_name(const scand_op *op)
{
    if (!op)
        return SCAND_SUM->name;
    return op->handle ? op->handle->creation.file_name : op->name;
}

int scand_op_has_identity(const scand_op *op)
{
    return !op || !op->handle || op->handle->has_identity;
}

uint64_t scand_op_fingerprint(const scand_op *op)
{
    if (!op || !op->handle)
        return op ? op->number : SCAND_SUM->number;
    ProtobufCBinaryData source = op->handle->creation.source;
    return hash_more(HASH_START, source.data, source.len);
}

/* ---- Handles ---- */

static void release_op(struct client_handle *handle)
{
    struct op_handle *op = (struct op_handle *)handle;
    free(op->creation.file_name);
    free(op->creation.source.data);
    free(op->fields);
}

static int take_description(void *context, const Wire__Result *result, int *fd, scand_error *err)
{
    (void)fd;
    struct op_handle *op = context;
    op->base.loss = NULL; /* the daemon has it, even if it fails here */
    return describe(op, result->description, err);
}

static int register_op(struct op_handle *op, scand_error *err)
{
    struct question question = {WIRE__REQUEST__INIT, &op->creation.id, .fd = -1, take_description, op};
    question.request.create_operator = &op->creation;
    return channel_ask(&op->base.client->channel, &question, err);
}

static const char *restore_op(struct client_handle *handle)
{
    return register_op((struct op_handle *)handle, NULL) < 0 ? "the new daemon refused it" : NULL;
}

/* Messages show only the end of a long name, and no daemon takes a source that has to be cut. */
static int keep_source(struct op_handle *op, const char *name, const char *source, size_t size,
                       scand_error *err)
{
    size_t length = strlen(name);
    size = min_u64(size, PACKET_MAX_SOURCE);
    Wire__CreateOperator *creation = &op->creation;
    wire__create_operator__init(creation);
    creation->operator_id = op->base.name;
    creation->file_name = strdup(name + length - min_u64(length, PACKET_MAX_FILE_NAME));
    creation->source = (ProtobufCBinaryData){size, malloc(size + 1)};
    if (!creation->file_name || !creation->source.data)
        return fail_for_memory(err);
    memcpy(creation->source.data, size ? source : "", size);
    return 0;
}

int scand_op_create(scand_client *client, const char *name, const char *source, size_t size, scand_op **out,
                    scand_error *err)
{
    if (!out)
        return fail(err, SCAND_ERR_INVALID, "out is NULL: there is nowhere to put the operator");
    if (!source && size > 0)
        return fail(err, SCAND_ERR_INVALID, "source is NULL");
    static const struct handle_class class = {"operator", sizeof(struct op_handle), CALL_DESTROY_OP,
                                              restore_op, release_op};
    struct client_handle *handle;
    int status = handle_begin(&class, client, &handle, err);
    if (status < 0)
        return status;
    struct op_handle *op = (struct op_handle *)handle;
    op->op.handle = op;
    status = keep_source(op, name ? name : "operator", source, size, err);
    if (status == 0)
        status = register_op(op, err);
    if (status == 0)
        *out = &op->op;
    handle_finish(handle, status);
    return status;
}

int scand_op_load(scand_client *client, const char *path, scand_op **out, scand_error *err)
{
    if (!path)
        return fail(err, SCAND_ERR_INVALID, "path is NULL");
    char *source = malloc(PACKET_MAX_SOURCE);
    if (!source)
        return fail_for_memory(err);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(source, 1, PACKET_MAX_SOURCE, file) : 0;
    int status = file && !ferror(file) ? scand_op_create(client, path, source, size, out, err)
                                       : fail(err, SCAND_ERR_SYSTEM, "cannot read %.160s: %m", path);
    if (file)
        fclose(file);
    free(source);
    return status;
}

int op_check(const scand_op *op, const scand_client *client, scand_error *err)
{
    if (op == &op_unknown)
        return fail(err, SCAND_ERR_INVALID,
                    "op: scand_op_named was given a name that no built-in operator has");
    if (!op || !op->handle || op->handle->base.client == client)
        return 0;
    if (op->handle->base.client->is_inherited)
        return fail(err, SCAND_ERR_INVALID, "op was created before fork: a child needs its own");
    return fail(err, SCAND_ERR_INVALID, "op belongs to another client");
}

void scand_op_destroy(scand_op *op)
{
    if (op && op->handle)
        handle_destroy(&op->handle->base);
}
