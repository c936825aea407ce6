#include "daemon/server/handles.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/util.h"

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
    if (handle->is_filled)
        handle->table->kind->empty(handle);
}

static void free_handle(struct task *task)
{
    free(CONTAINER_OF(task, struct handle, disposal));
}

void handle_release(struct handle *handle)
{
    if (!handle || --handle->references > 0)
        return;
    handle->disposal = (struct task){.work = empty_handle, .done = free_handle};
    scheduler_submit(handle->table->blocking, &handle->disposal);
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

int handle_add(struct handle_table *table, uint64_t id, struct handle **out, scand_error *err)
{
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
    *out = handle;
    return 0;
}

void handle_settle(struct handle *handle)
{
    handle->is_usable = handle->is_filled;
    /* The client may have destroyed it meanwhile, and given its id to another. */
    if (!handle->is_filled && look_up(handle->table, handle->id) == handle)
        handle_remove(handle->table, handle->id);
}

bool handle_remove(struct handle_table *table, uint64_t id)
{
    struct handle *handle = look_up(table, id);
    if (!handle)
        return false;
    tdelete(&id, &table->tree, compare_ids);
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
