#include "daemon/server/catalog.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

struct shared_op {
    scand_op op;
    struct user_op *user;
    struct evaluator *evaluator;
    _Atomic uint64_t kernel_bytes;
    size_t references; /* under the catalog's lock */
};

/* The text spells out the layout of the types too. But a file without an identity has the text of one whose
 * identity is zeros. */
static int compare_shared(const void *left, const void *right)
{
    const struct user_op *a = ((const struct shared_op *)left)->user,
                         *b = ((const struct shared_op *)right)->user;
    return a->has_identity != b->has_identity ? a->has_identity - b->has_identity : strcmp(a->text, b->text);
}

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

int catalog_acquire(struct catalog *catalog, struct user_op *user, const scand_op **out, scand_error *err)
{
    /* It is made before the search, perhaps in vain, so that nobody waits for the lock meanwhile. */
    struct shared_op *made = calloc(1, sizeof *made);
    int status = made ? evaluator_create(user, catalog->engines.cpu->isa, &made->evaluator, err)
                      : fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for an operator");
    if (status < 0) {
        user_op_destroy(user);
        free(made);
        return status;
    }
    erase_paths(user);
    made->user = user;
    made->op = (scand_op){.name = "a user's operator",
                          .user = user,
                          .evaluator = made->evaluator,
                          .kernel_bytes = &made->kernel_bytes};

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
