#include "daemon/server/catalog.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/engine/evaluator/evaluator.h"

struct shared_op {
    scand_op op;
    struct user_op *user;
    struct evaluator *evaluator;
    size_t references; /* under the catalog's lock */
};

/* ---- Which operators are equal ---- */

static int compare_numbers(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

static int compare_types(const struct user_type *a, const struct user_type *b)
{
    int order = compare_numbers(a->size, b->size);
    order = order ? order : compare_numbers(a->alignment, b->alignment);
    order = order ? order : compare_numbers(a->leaf_count, b->leaf_count);
    for (uint32_t i = 0; !order && i < a->leaf_count; i++) {
        order = compare_numbers(a->leaves[i].type, b->leaves[i].type);
        order = order ? order : compare_numbers(a->leaves[i].offset, b->leaves[i].offset);
    }
    return order;
}

static int compare_shared(const void *left, const void *right)
{
    const struct user_op *a = ((const struct shared_op *)left)->user,
                         *b = ((const struct shared_op *)right)->user;
    /* A file without an identity has the code of one whose identity is zeros. */
    int order = compare_numbers(a->has_identity, b->has_identity);
    for (enum user_role role = 0; !order && role < USER_ROLES; role++)
        order = compare_types(user_op_type(a, role), user_op_type(b, role));
    return order ? order : strcmp(a->text, b->text);
}

/* ---- Shared operators ---- */

static void erase_paths(const struct user_op *user)
{
    for (enum user_role role = 0; role < USER_ROLES; role++) {
        const struct user_type *type = user_op_type(user, role);
        for (uint32_t i = 0; i < type->leaf_count; i++)
            memset(type->leaves[i].path, 0, sizeof type->leaves[i].path);
    }
}

static void free_shared(struct shared_op *shared)
{
    evaluator_destroy(shared->evaluator);
    user_op_destroy(shared->user);
    free(shared);
}

static int make_shared(struct user_op *user, enum evaluator_isa isa, struct shared_op **out, scand_error *err)
{
    struct shared_op *shared = calloc(1, sizeof *shared);
    int status = shared ? evaluator_create(user, isa, &shared->evaluator, err)
                        : fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for an operator");
    if (status < 0) {
        user_op_destroy(user);
        free(shared);
        return status;
    }
    erase_paths(user);
    shared->user = user;
    shared->op = (scand_op){.name = "a user's operator", .user = user, .evaluator = shared->evaluator};
    *out = shared;
    return 0;
}

int catalog_acquire(struct catalog *catalog, struct user_op *user, const scand_op **out, scand_error *err)
{
    /* Made before the search, and perhaps in vain, so that nobody waits for the lock meanwhile. */
    struct shared_op *made;
    int status = make_shared(user, catalog->engines.cpu->isa, &made, err);
    if (status < 0)
        return status;

    pthread_mutex_lock(&catalog->lock);
    struct shared_op **node = tsearch(made, &catalog->tree, compare_shared), *shared = node ? *node : NULL;
    if (shared)
        shared->references++;
    pthread_mutex_unlock(&catalog->lock);

    if (shared != made)
        free_shared(made);
    if (!shared)
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for an operator");
    *out = &shared->op;
    return 0;
}

void catalog_release(struct catalog *catalog, const scand_op *op)
{
    struct shared_op *shared = CONTAINER_OF(op, struct shared_op, op);
    pthread_mutex_lock(&catalog->lock);
    bool is_last = --shared->references == 0;
    if (is_last)
        tdelete(shared, &catalog->tree, compare_shared);
    pthread_mutex_unlock(&catalog->lock);
    if (!is_last)
        return;

    const struct engines *engines = &catalog->engines;
    if (engines->gpu)
        engines->gpu->forget_op(engines->gpu, op);
    free_shared(shared);
}
