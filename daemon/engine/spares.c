#include "daemon/engine/spares.h"

#include "common/util.h"
#include "daemon/engine/engine.h"

enum { LINGER_NS = 100 * 1000 * 1000 };

/* Under the lock, so that whoever is about to allocate waits until the memory is back. */
static void free_all(struct engine *engine)
{
    struct spares *spares = &engine->spares;
    while (spares->count > 0)
        engine->free(engine, &spares->list[--spares->count].buffer);
}

void spares_drop(struct engine *engine)
{
    pthread_mutex_lock(&engine->spares.lock);
    free_all(engine);
    pthread_mutex_unlock(&engine->spares.lock);
    event_count_signal(&engine->spares.drops);
}

static void watch(struct work *work)
{
    struct engine *engine = CONTAINER_OF(work, struct engine, spares.watch);
    struct spares *spares = &engine->spares;
    pthread_mutex_lock(&spares->lock);
    while (spares->count > 0 && now_ns() < spares->last_left_at + LINGER_NS) {
        uint64_t due = spares->last_left_at + LINGER_NS;
        uint32_t seen = event_count_read(&spares->drops);
        pthread_mutex_unlock(&spares->lock);
        event_count_wait(&spares->drops, seen, 0, due);
        pthread_mutex_lock(&spares->lock);
    }
    free_all(engine);
    spares->is_watched = false;
    pthread_mutex_unlock(&spares->lock);
}

static bool suits(const struct spare *spare, const struct buffer *buffer)
{
    uint64_t size = spare->buffer.size;
    return buffer->account && spare->owner == buffer->account->serial && size >= buffer->size &&
           size - buffer->size <= buffer->size / 4 + 2 * MIB;
}

bool spares_take(struct engine *engine, struct buffer *buffer, enum quota quota)
{
    struct spares *spares = &engine->spares;
    bool is_found = false;
    if (pthread_mutex_trylock(&spares->lock) != 0)
        return false;
    for (struct spare *spare = spares->list; !is_found && spare < spares->list + spares->count; spare++) {
        is_found =
            suits(spare, buffer) && account_charge(buffer->account, quota, spare->buffer.size, NULL) == 0;
        if (is_found) {
            *buffer = spare->buffer;
            *spare = spares->list[--spares->count];
        }
    }
    pthread_mutex_unlock(&spares->lock);
    return is_found;
}

bool spares_leave(struct engine *engine, struct buffer *buffer, enum quota quota, struct thread_pool *threads)
{
    static _Atomic uint64_t serials;
    struct spares *spares = &engine->spares;
    struct account *account = buffer->account;
    if (pthread_mutex_trylock(&spares->lock) != 0)
        return false;
    bool is_kept = account && spares->count < MAX_SPARES;
    if (is_kept) {
        account->serial = account->serial ? account->serial : ++serials;
        account_refund(account, quota, buffer->size);
        spares->list[spares->count++] = (struct spare){*buffer, account->serial};
        spares->last_left_at = now_ns();
    }
    if (is_kept && !spares->is_watched) {
        spares->is_watched = true;
        spares->watch.run = watch;
        thread_pool_add(threads, &spares->watch, 1);
    }
    pthread_mutex_unlock(&spares->lock);
    return is_kept;
}
