#include "client/lib/streams/gates.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/thread.h"

enum {
    GATE_COUNT = 1024,
    WATCH_NS = 10 * 1000 * 1000, /* how long a stream may outlast a daemon's death */
};

struct gates {
    scand_buffer *buffer;
    pthread_t watcher;

    /* Jobs start in the order that the channel sends them, so streams must get them in that order too. */
    pthread_mutex_t order;
    uint32_t numbers[GATE_COUNT]; /* of each gate's latest use */
    size_t next;

    /* Under the channel's lock. */
    pthread_cond_t needed;
    bool is_parked, is_ending;
};

/* ---- The watcher. It never calls CUDA, whose locks a thread that waits for a stream may hold. ---- */

static void *watch(void *argument)
{
    struct gates *gates = argument;
    struct channel *channel = &gates->buffer->handle.client->channel;
    pthread_setname_np(pthread_self(), "scand-streams");
    channel_lock(channel);
    while (!gates->is_ending) {
        gates->is_parked = channel->gated_count == 0;
        struct timespec until = timespec_of(now_ns() + WATCH_NS);
        if (gates->is_parked) {
            pthread_cond_wait(&gates->needed, &channel->lock);
            continue;
        }
        pthread_cond_timedwait(&gates->needed, &channel->lock, &until);
        while (channel->gated_count > 0 && channel_wait(channel, 0))
            continue;
        channel_unlock(channel); /* which tells scand_fd of the results */
        channel_lock(channel);
    }
    channel_unlock(channel);
    return NULL;
}

static int start_watcher(struct gates *gates, scand_error *err)
{
    condition_init_monotonic(&gates->needed);
    int error = thread_start(&gates->watcher, watch, gates);
    return error ? fail(err, SCAND_ERR_SYSTEM, "cannot start a thread: %s", strerror(error)) : 0;
}

/* ---- Life ---- */

static void stop_watcher(struct gates *gates, struct channel *channel)
{
    channel_lock(channel);
    gates->is_ending = true;
    pthread_cond_signal(&gates->needed);
    channel_unlock(channel);
    pthread_join(gates->watcher, NULL);
}

/* Streams are released by now, but those that have yet to get to their gates still need the memory. */
static void unregister(void *gates)
{
    const struct cu *cu = cu_if_loaded();
    struct cu_pointer pointer = cu_describe(cu, (uintptr_t)gates);
    if (!pointer.context)
        return;
    void *previous = cu_enter(cu, pointer.context);
    cu->CtxSynchronize();
    cu->MemHostUnregister(gates);
    cu->CtxSetCurrent(previous);
}

static void end_with_client(struct client_handle *buffer)
{
    scand_client *client = buffer->client;
    struct gates *gates = client->gates;
    if (!client->is_inherited) {
        channel_hang_up(&client->channel);
        stop_watcher(gates, &client->channel);
        unregister(gates->buffer->data);
    }
    free(gates);
}

int gates_prepare(scand_client *client, scand_error *err)
{
    if (client->gates)
        return 0;
    struct gates *gates = calloc(1, sizeof *gates), *first = NULL;
    if (!gates)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a client's streams");
    gates->order = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    int status =
        scand_buffer_create(client, SCAND_HOST, GATE_COUNT * sizeof(struct gate), &gates->buffer, err);
    if (status == 0)
        status = start_watcher(gates, err);
    if (status == 0 && atomic_compare_exchange_strong(&client->gates, &first, gates)) {
        gates->buffer->handle.before_disconnect = end_with_client;
        return 0;
    }
    if (status == 0) /* another thread was quicker */
        stop_watcher(gates, &client->channel);
    scand_buffer_destroy(gates->buffer);
    free(gates);
    return status;
}

/* ---- A job ---- */

/* A gate is free once its last job has ended and that job's stream has come by, in either order. */
static int find_free(struct gates *gates, size_t *out, scand_error *err)
{
    struct gate *all = (void *)gates->buffer->data;
    for (size_t tries = 0; tries < GATE_COUNT; tries++) {
        size_t i = *out = gates->next++ % GATE_COUNT;
        if (all[i].arrived == gates->numbers[i] && all[i].released == gates->numbers[i])
            return 0;
    }
    return fail(err, SCAND_ERR_LIMIT,
                "this client's streams have yet to get past %d jobs, which is the limit", GATE_COUNT);
}

/* Where the thread's context sees the gates. They are registered anew after a cudaDeviceReset. */
static int find_address(const struct cu *cu, scand_buffer *buffer, uint64_t *address, scand_error *err)
{
    enum { DEVICE_MAP = 2 };
    void *context = NULL;
    if (cu->CtxGetCurrent(&context) != 0 || !context)
        return fail(err, SCAND_ERR_INVALID, "this thread has no CUDA context: call cudaSetDevice first");
    struct cu_pointer pointer = cu_describe(cu, (uintptr_t)buffer->data);
    if (!pointer.context) {
        int status = CU(cu, err, MemHostRegister, buffer->data, buffer->size, DEVICE_MAP);
        if (status < 0)
            return status;
        pointer = cu_describe(cu, (uintptr_t)buffer->data);
    }
    *address = pointer.device_address;
    if (pointer.context != context)
        return fail(err, SCAND_ERR_INVALID,
                    "this client serves the streams of another CUDA context: connect once for each GPU");
    return 0;
}

static int stop_stream(const struct cu *cu, void *stream, uint64_t gate, uint32_t number, scand_error *err)
{
    enum { WAIT = 1, WRITE = 2 };
    int is_capturing;
    int status = CU(cu, err, StreamIsCapturing, stream, &is_capturing);
    if (status == 0 && is_capturing)
        return fail(
            err, SCAND_ERR_INVALID,
            "the stream is being captured, and a graph cannot replay a job: enqueue it between graphs");
    struct cu_memory_operation operations[] = {
        {WRITE, gate + offsetof(struct gate, arrived), .value = number},
        {WAIT, gate + offsetof(struct gate, released), .value = number},
    };
    return status < 0 ? status : CU(cu, err, StreamBatchMemOp, stream, COUNT_OF(operations), operations, 0);
}

static void send_job(struct gates *gates, size_t place, struct encoded_job *job)
{
    struct channel *channel = &gates->buffer->handle.client->channel;
    job->call.ticket =
        (struct gate_ticket){(struct gate *)(void *)gates->buffer->data + place, gates->numbers[place]};
    encode_gate(job, gates->buffer->handle.name, place * sizeof(struct gate));
    channel_lock(channel);
    channel->unreaped_count++;
    channel_queue(channel, &job->call);
    channel_flush(channel);
    if (gates->is_parked)
        pthread_cond_signal(&gates->needed);
    channel_unlock(channel);
}

int gates_enqueue(scand_client *client, const struct cu *cu, void *stream, struct encoded_job *job,
                  scand_error *err)
{
    struct gates *gates = client->gates;
    size_t place;
    uint64_t address;
    pthread_mutex_lock(&gates->order);
    int status = handle_check_present(&gates->buffer->handle, "the client's streams", err);
    if (status == 0 && (status = find_free(gates, &place, err)) == 0)
        status = find_address(cu, gates->buffer, &address, err);
    if (status == 0)
        status =
            stop_stream(cu, stream, address + place * sizeof(struct gate), gates->numbers[place] + 1, err);
    if (status == 0) {
        gates->numbers[place]++;
        send_job(gates, place, job);
    }
    pthread_mutex_unlock(&gates->order);
    return status;
}
