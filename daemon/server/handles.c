#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/server/call.h"

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static struct handle *look_up(struct handle_table *table, uint64_t id)
{
    struct handle **node = tfind(&id, &table->tree, compare_ids);
    return node ? *node : NULL;
}

/* ---- References ---- */

static void empty_handle(struct task *task)
{
    struct handle *handle = CONTAINER_OF(task, struct handle, disposal);
    const struct handle_table *table = handle->table;
    if (!handle->is_filled)
        return;
    table->kind->empty(handle);
    account_refund(&table->connection->client.account, table->kind->quota, 1);
}

static void free_handle(struct task *task)
{
    struct handle *handle = CONTAINER_OF(task, struct handle, disposal);
    if (handle->recall)
        call_finish(handle->recall);
    free(handle);
}

void handle_release(struct handle *handle)
{
    if (!handle || --handle->references > 0)
        return;
    handle->disposal = (struct task){.work = empty_handle, .done = free_handle};
    scheduler_submit(&handle->table->connection->blocking, &handle->disposal);
}

struct handle *handle_find(struct handle_table *table, uint64_t id)
{
    struct handle *handle = look_up(table, id);
    if (!handle || !handle->is_usable)
        return NULL;
    handle->references++;
    return handle;
}

/* ---- Ids ---- */

int handle_add(struct handle_table *table, uint64_t id, struct call *creation)
{
    scand_error *err = &creation->task.error;
    const char *noun = table->kind->noun;
    if (id == 0)
        return fail(err, SCAND_ERR_INVALID, "%s's id cannot be 0", noun);
    if (look_up(table, id))
        return fail(err, SCAND_ERR_INVALID, "this connection already has %s %" PRIu64, noun, id);

    struct handle *handle = calloc(1, table->kind->size);
    if (handle)
        *handle = (struct handle){.id = id, .table = table, .references = 2};
    if (!handle || !tsearch(handle, &table->tree, compare_ids)) {
        free(handle);
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for %s", noun);
    }
    creation->handle = handle;
    return 0;
}

bool handle_remove(struct handle_table *table, uint64_t id, struct call *recall)
{
    struct handle *handle = look_up(table, id);
    if (!handle)
        return false;
    tdelete(&id, &table->tree, compare_ids);
    handle->recall = recall;
    handle_release(handle);
    return true;
}

static void release_node(void *handle)
{
    handle_release(handle);
}

void handle_remove_all(struct handle_table *table)
{
    tdestroy(table->tree, release_node);
    table->tree = NULL;
}

/* ---- Filling. Blocking work runs in order, so what a client has just destroyed is refunded first. ---- */

static int charge_and_fill(struct call *creation, scand_error *err)
{
    const struct handle_kind *kind = creation->handle->table->kind;
    struct account *account = &creation->connection->client.account;
    int status = account_charge(account, kind->quota, 1, err);
    if (status == 0 && (status = kind->fill(creation, err)) < 0)
        account_refund(account, kind->quota, 1);
    creation->handle->is_filled = status >= 0;
    return status;
}

/* Even a refused creation comes here, since closing its descriptor may free gigabytes. */
static void fill_handle(struct task *task)
{
    struct call *creation = CONTAINER_OF(task, struct call, task);
    scand_error err;
    if (creation->handle && charge_and_fill(creation, &err) < 0)
        task->error = err;
    if (creation->fd >= 0)
        close(creation->fd);
    free(creation->file);
}

static void on_filled(struct task *task)
{
    struct call *creation = CONTAINER_OF(task, struct call, task);
    struct handle *handle = creation->handle;
    if (handle && handle->is_filled)
        handle->is_usable = true;
    else if (handle && look_up(handle->table, handle->id) == handle) /* the client may have reused its id */
        handle_remove(handle->table, handle->id, NULL);
    creation->connection->creation_count--;
    call_finish(creation);
}

void handle_fill(struct call *creation)
{
    call_submit_blocking(creation, fill_handle, on_filled);
}
