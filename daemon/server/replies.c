#include "daemon/server/call.h"

int reply_with_welcome(const struct connection *connection, scand_error *err)
{
    const struct engine *gpu = connection->io_thread->engines.gpu;
    Wire__Welcome welcome = WIRE__WELCOME__INIT;
    welcome.version = PROTOCOL_VERSION;
    welcome.max_in_flight = connection->max_in_flight;
    welcome.gpu_name = gpu ? (char *)gpu->description : NULL;
    welcome.has_is_gpu_lazy = welcome.is_gpu_lazy = connection->io_thread->lazy_gpu != NULL;
    welcome.has_takes_rings = welcome.takes_rings = true;
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.welcome = &welcome;
    /* As the first packet on this socket, it finds room. */
    return packet_send(connection->socket, &reply.base, -1, err);
}

static Wire__Error encode_error(scand_error *err)
{
    Wire__Error error = WIRE__ERROR__INIT;
    error.code = err->code;
    error.message = err->message;
    return error;
}

static void encode_result(struct call *call, Wire__Result *result, Wire__Error *error)
{
    struct task *task = &call->task;
    *result = (Wire__Result)WIRE__RESULT__INIT;
    result->id = task->id;
    result->has_engine = result->has_engine_ns = result->has_segments = task->engine != 0;
    result->engine = task->engine;
    result->engine_ns = task->progress.outcome.engine_ns;
    result->segments = task->progress.outcome.segments;
    result->description = call->description;
    if (task->error.code) {
        *error = encode_error(&task->error);
        result->error = error;
    }
}

/* A description is large, so it ends its packet. */
int reply_with_results(struct connection *connection, size_t *count)
{
    Wire__Result results[PACKET_MAX_ITEMS], *pointers[PACKET_MAX_ITEMS];
    Wire__Error errors[PACKET_MAX_ITEMS];
    size_t n = 0;
    struct call *call = STAILQ_FIRST(&connection->outbox);
    for (; call && n < PACKET_MAX_ITEMS && !is_sent_alone(call); n++) {
        encode_result(call, &results[n], &errors[n]);
        pointers[n] = &results[n];
        call = call->description ? NULL : STAILQ_NEXT(call, link);
    }
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.n_results = *count = n;
    reply.results = pointers;
    return connection->rings.memory ? rings_send(&connection->rings, &reply.base, NULL)
                                    : packet_send(connection->socket, &reply.base, -1, NULL);
}

int reply_alone(struct call *call, Wire__Result *result, int fd)
{
    result->id = call->task.id;
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.n_results = 1;
    reply.results = &result;
    return packet_send(call->connection->socket, &reply.base, fd, &call->task.error);
}

int reply_with_farewell(int socket, scand_error *why)
{
    Wire__Error farewell = encode_error(why);
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.farewell = &farewell;
    return packet_send(socket, &reply.base, -1, NULL);
}
