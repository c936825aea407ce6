/* A program's own streams. Unlike the daemon's they run by themselves, on a thread each, since what they
 * write and wait for is how the program and the daemon meet. No stream waits for another unless it is told
 * to. */
#include <cuda.h>
#include <cudaTypedefs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/gate.h"
#include "tests/sim/program.h"

struct step {
    enum { COPY, CALL, WRITE, WAIT } kind;
    void *to; /* or the word, or the function's argument */
    const void *from;
    size_t size;
    uint32_t value;
    CUhostFn function;
    STAILQ_ENTRY(step) link;
};

/* Streams are never freed, so that events may outlive them. */
struct CUstream_st {
    STAILQ_HEAD(, step) steps; /* it has a thread while there are any */
    uint32_t queued_count;
    _Atomic uint32_t done_count;
    bool is_capturing;
    struct CUstream_st *next;
};

struct CUevent_st {
    CUstream stream;
    uint32_t place;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUstream_st default_stream = {STAILQ_HEAD_INITIALIZER(default_stream.steps), .next = NULL};
static CUstream _Atomic streams = &default_stream;

static CUstream resolve(CUstream stream)
{
    return (uintptr_t)stream <= (uintptr_t)CU_STREAM_PER_THREAD ? &default_stream : stream;
}

static void await_word(_Atomic uint32_t *word, uint32_t value)
{
    while (!gate_word_reaches(*word, value))
        usleep(50);
    pthread_mutex_lock(&lock); /* which shows ThreadSanitizer the order */
    pthread_mutex_unlock(&lock);
}

static void *run_stream(void *argument)
{
    CUstream stream = argument;
    pthread_mutex_lock(&lock);
    for (struct step *step; (step = STAILQ_FIRST(&stream->steps)); free(step)) {
        pthread_mutex_unlock(&lock);
        if (step->kind == COPY)
            memmove(step->to, step->from, step->size);
        else if (step->kind == CALL)
            step->function(step->to);
        else if (step->kind == WRITE)
            *(_Atomic uint32_t *)step->to = step->value;
        else
            await_word(step->to, step->value);
        pthread_mutex_lock(&lock);
        STAILQ_REMOVE_HEAD(&stream->steps, link);
        stream->done_count++;
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static CUresult enqueue(CUstream given, struct step step)
{
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    CUstream stream = resolve(given);
    struct step *copy = memcpy(malloc(sizeof step), &step, sizeof step);
    pthread_t thread;
    pthread_mutex_lock(&lock);
    if (STAILQ_EMPTY(&stream->steps) &&
        (pthread_create(&thread, NULL, run_stream, stream) || pthread_detach(thread)))
        abort();
    STAILQ_INSERT_TAIL(&stream->steps, copy, link);
    stream->queued_count++;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

/* ---- Streams and events ---- */

static CUresult StreamCreate(CUstream *out, unsigned flags)
{
    (void)flags;
    CUstream stream = *out = calloc(1, sizeof **out);
    STAILQ_INIT(&stream->steps);
    pthread_mutex_lock(&lock);
    stream->next = streams;
    streams = stream;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

static CUresult StreamDestroy(CUstream stream)
{
    return stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult EventCreate(CUevent *event, unsigned flags)
{
    (void)flags;
    *event = calloc(1, sizeof **event);
    return CUDA_SUCCESS;
}

static CUresult EventDestroy(CUevent event)
{
    free(event);
    return CUDA_SUCCESS;
}

static CUresult EventRecord(CUevent event, CUstream stream)
{
    pthread_mutex_lock(&lock);
    *event = (struct CUevent_st){resolve(stream), resolve(stream)->queued_count};
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

static CUresult StreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    (void)flags;
    return enqueue(stream, (struct step){WAIT, &event->stream->done_count, .value = event->place});
}

static CUresult StreamQuery(CUstream stream)
{
    struct CUevent_st end;
    EventRecord(&end, stream);
    return end.stream->done_count == end.place ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult StreamSynchronize(CUstream stream)
{
    struct CUevent_st end;
    EventRecord(&end, stream);
    await_word(&end.stream->done_count, end.place);
    return CUDA_SUCCESS;
}

CUresult program_synchronize(void)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        StreamSynchronize(stream);
    return current_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult StreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    (void)mode;
    stream->is_capturing = true;
    return CUDA_SUCCESS;
}

static CUresult StreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    *status = resolve(stream)->is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

/* ---- Their work ---- */

static CUresult MemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return enqueue(stream, (struct step){COPY, program_bytes(to), program_bytes(from), .size = size});
}

static CUresult LaunchHostFunc(CUstream stream, CUhostFn function, void *argument)
{
    return enqueue(stream, (struct step){CALL, argument, .function = function});
}

static CUresult StreamBatchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams *all,
                                 unsigned flags)
{
    CUresult result = flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    for (const CUstreamBatchMemOpParams *it = all; !result && it < all + count; it++) {
        struct step step = {it->operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ? WAIT : WRITE,
                            program_bytes(it->waitValue.address), .value = it->waitValue.value};
        bool is_known = it->operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 || step.kind == WAIT;
        result = is_known && !it->waitValue.flags ? enqueue(stream, step) : CUDA_ERROR_INVALID_VALUE;
    }
    return result;
}

void *program_stream_function(const char *symbol, int version)
{
    PFN_cuCtxSynchronize_v2000 CtxSynchronize = program_synchronize;
    OFFER_IF_ASKED(CtxSynchronize, 2000);
    OFFER_IF_ASKED(StreamCreate, 2000);
    OFFER_IF_ASKED(StreamDestroy, 4000);
    OFFER_IF_ASKED(StreamQuery, 2000);
    OFFER_IF_ASKED(StreamSynchronize, 2000);
    OFFER_IF_ASKED(StreamWaitEvent, 3020);
    OFFER_IF_ASKED(StreamBeginCapture, 10010);
    OFFER_IF_ASKED(StreamIsCapturing, 10000);
    OFFER_IF_ASKED(StreamBatchMemOp, 11070);
    OFFER_IF_ASKED(EventCreate, 2000);
    OFFER_IF_ASKED(EventDestroy, 4000);
    OFFER_IF_ASKED(EventRecord, 2000);
    OFFER_IF_ASKED(MemcpyAsync, 4000);
    OFFER_IF_ASKED(LaunchHostFunc, 10000);
    return NULL;
}
