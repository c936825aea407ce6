#include "daemon/server/buffers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/server/ids.h"
#include "daemon/server/mapping.h"

struct record {
    uint64_t name; /* first, so that a pointer to a name serves as a key */
    struct buffer buffer;
    struct buffer_table *table;
    size_t references;
    bool is_host;
    bool is_filled; /* the chores' until it is settled */
    bool is_usable;
    struct task disposal;
};

static struct record *record_of(struct buffer *buffer)
{
    return CONTAINER_OF(buffer, struct record, buffer);
}

/* ---- Memory; in chores ---- */

static struct engine *device_engine(const struct engines *engines)
{
    return engines->gpu ? engines->gpu : engines->cpu;
}

/* Without a GPU it is the daemon's own memory, so it counts as mapped too. */
static int allocate_on_device(struct buffer_table *table, struct buffer *buffer, scand_error *err)
{
    struct engine *engine = device_engine(&table->engines);
    int status = account_charge(table->account, QUOTA_DEVICE, buffer->size, err);
    if (status < 0)
        return status;
    status = engine->allocate(engine, buffer->size, buffer, err);
    if (status >= 0 && buffer->data &&
        (status = account_charge(table->account, QUOTA_MAPPED, buffer->size, err)) < 0)
        engine->free(engine, buffer);
    if (status < 0)
        account_refund(table->account, QUOTA_DEVICE, buffer->size);
    return status;
}

static void free_on_device(struct buffer_table *table, struct buffer *buffer)
{
    struct engine *engine = device_engine(&table->engines);
    uint64_t mapped = buffer->data ? buffer->size : 0;
    engine->free(engine, buffer);
    account_refund(table->account, QUOTA_MAPPED, mapped);
    account_refund(table->account, QUOTA_DEVICE, buffer->size);
}

static void free_on_host(const struct engines *engines, struct buffer *buffer)
{
    engines->cpu->forget(engines->cpu, buffer);
    if (engines->gpu)
        engines->gpu->forget(engines->gpu, buffer);
    mapping_destroy(buffer);
}

/* Chores run in order, so what a client has just destroyed is refunded before this is charged. */
int buffer_fill(struct buffer *buffer, int fd, scand_error *err)
{
    struct record *record = record_of(buffer);
    int status = account_charge(record->table->account, QUOTA_BUFFERS, 1, err);
    if (status < 0)
        return status;
    status =
        record->is_host ? mapping_create(fd, buffer, err) : allocate_on_device(record->table, buffer, err);
    record->is_filled = status >= 0;
    if (status < 0)
        account_refund(record->table->account, QUOTA_BUFFERS, 1);
    return status;
}

static void free_memory(struct task *task)
{
    struct record *record = CONTAINER_OF(task, struct record, disposal);
    if (!record->is_filled)
        return;
    if (record->is_host)
        free_on_host(&record->table->engines, &record->buffer);
    else
        free_on_device(record->table, &record->buffer);
    account_refund(record->table->account, QUOTA_BUFFERS, 1);
}

/* ---- References ---- */

static void free_record(struct task *task)
{
    free(CONTAINER_OF(task, struct record, disposal));
}

static void release_record(void *argument)
{
    struct record *record = argument;
    if (--record->references > 0)
        return;
    record->disposal = (struct task){.chore = free_memory, .done = free_record};
    scheduler_submit(record->table->chores, &record->disposal);
}

void buffer_release(struct buffer *buffer)
{
    release_record(record_of(buffer));
}

/* ---- Names ---- */

int buffer_table_add(struct buffer_table *table, uint64_t name, uint32_t where, uint64_t size,
                     struct buffer **out, scand_error *err)
{
    if (where > SCAND_MAPPABLE)
        return fail(err, SCAND_ERR_INVALID, "a buffer's `where` is %" PRIu32 ": neither host nor device",
                    where);
    if (name == 0)
        return fail(err, SCAND_ERR_INVALID, "a buffer cannot be named 0");
    if (ids_find(&table->tree, name))
        return fail(err, SCAND_ERR_INVALID, "this connection already has a buffer %" PRIu64, name);

    struct record *record = malloc(sizeof *record);
    if (record)
        *record = (struct record){
            .name = name,
            .buffer = {.size = size, .is_mappable = where == SCAND_MAPPABLE, .account = table->account},
            .table = table,
            .references = 2,
            .is_host = where == SCAND_HOST};
    if (!record || !tsearch(record, &table->tree, ids_compare)) {
        free(record);
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for buffer %" PRIu64, name);
    }
    *out = &record->buffer;
    return 0;
}

void buffer_settle(struct buffer *buffer)
{
    struct record *record = record_of(buffer);
    record->is_usable = record->is_filled;
    /* The client may have destroyed it meanwhile, and given its name to another. */
    if (!record->is_filled && ids_find(&record->table->tree, record->name) == record)
        buffer_table_remove(record->table, record->name);
}

struct buffer *buffer_table_find(struct buffer_table *table, uint64_t name)
{
    struct record *record = ids_find(&table->tree, name);
    if (!record || !record->is_usable)
        return NULL;
    record->references++;
    return &record->buffer;
}

bool buffer_table_remove(struct buffer_table *table, uint64_t name)
{
    struct record *record = ids_find(&table->tree, name);
    if (!record)
        return false;
    tdelete(&name, &table->tree, ids_compare);
    release_record(record);
    return true;
}

void buffer_table_clear(struct buffer_table *table)
{
    tdestroy(table->tree, release_record);
    table->tree = NULL;
}
