/* Clients that take all that they legally can, and the polite one whose waits show what that costs the rest.
 */
#include <pthread.h>
#include <string.h>

#include "tests/e2e/library.h"
#include "tests/e2e/rudeness.h"
#include "tests/soak/client.h"

enum { HOLD_US = 300 * 1000 };

static scand_error err;

static scand_op *load(scand_client *client, const char *source)
{
    scand_op *op;
    require(scand_op_create(client, "rude.c", source, strlen(source), &op, &err) == 0, err.message);
    return op;
}

/* ---- Rude ones ---- */

static void run_a_costly_operator(const char *socket)
{
    scand_client *client = client_connect(socket);
    endless_job_start(client, load(client, costly_source(VERY_COSTLY)), SCAND_ENGINE_CPU);
    usleep(HOLD_US);
    endless_jobs_end(&client, 1);
}

/* Its tiles take some 30 ms. One that is very costly would spend the soak being compiled. */
static void run_a_costly_operator_on_the_gpu(const char *socket)
{
    if (!test_has_real_gpu())
        child_exit();
    scand_client *client = client_connect(socket);
    const scand_op *op = load(client, costly_source(500));
    double *x = scand_alloc(client, 2 * sizeof *x, &err);
    require(x, err.message);
    scand_job job = {.op = op,
                     .kind = SCAND_REDUCE,
                     .engine = SCAND_ENGINE_GPU,
                     .in = scand_array_of(x),
                     .out = scand_array_of(x + 1),
                     .extents = {2}};
    job.in.strides = (int64_t[]){0};
    require(scand_run(client, &job, NULL, &err) == 0, err.message); /* which waits for its kernel */
    endless_job_start(client, op, SCAND_ENGINE_GPU);
    usleep(HOLD_US);
    endless_jobs_end(&client, 1);
}

static void run_many_long_jobs(const char *socket)
{
    scand_client *clients[8];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        endless_job_start(clients[i] = client_connect(socket), NULL,
                          test_has_real_gpu() ? SCAND_ENGINE_GPU : SCAND_ENGINE_CPU);
    usleep(HOLD_US);
    endless_jobs_end(clients, COUNT_OF(clients));
}

static void hoard_operators(const char *socket)
{
    scand_client *client = client_connect(socket);
    for (int i = 0; i < 32; i++)
        load(client, bulky_source(below(1000000)));
    usleep(HOLD_US);
    scand_disconnect(client);
}

/* On one connection: a new one could take 99% of what the last had yet to give back, and leave too little. */
static void hoard_memory(const char *socket)
{
    static scand_client *client;
    client = client ? client : client_connect(socket);
    scand_buffer *buffers[MOST_TAKEN + 1];
    take_all_memory(client, test_has_real_gpu() && below(2) ? SCAND_MAPPABLE : SCAND_DEVICE, buffers);
    usleep(HOLD_US);
    for (scand_buffer **buffer = buffers; *buffer; buffer++)
        scand_buffer_destroy(*buffer);
}

/* A job on the GPU has the whole of its buffer pinned. */
static void use_a_large_buffer_once(const char *socket)
{
    scand_client *client = client_connect(socket);
    int32_t *x = scand_alloc(client, test_has_real_gpu() ? GIB : 64 * MIB, &err);
    require(x, err.message);
    scand_job job = sum_job(0, x, x, 1);
    require(scand_run(client, &job, NULL, &err) == 0, err.message);
    scand_disconnect(client);
}

static void *close_own_copy(void *lingerer)
{
    close(((struct lingerer *)lingerer)->fd);
    return NULL;
}

/* Now and then the daemon closes first, and it is this side that lingers. */
static void send_lingering_sockets(const char *socket)
{
    enum { COUNT = 32 };
    static struct peer peers[COUNT];
    struct lingerer lingerers[COUNT];
    pthread_t closers[COUNT];
    for (int i = 0; i < COUNT; i++) {
        peer_open(&peers[i], socket);
        lingerers[i] = lingerer_create();
        peer_send_descriptors(&peers[i], (int[]){lingerers[i].fd, STDERR_FILENO}, 1 + below(2));
        require(pthread_create(&closers[i], NULL, close_own_copy, &lingerers[i]) == 0, "no thread");
    }
    usleep(HOLD_US);
    for (int i = 0; i < COUNT; i++) {
        close(lingerers[i].reader);
        close(peers[i].socket);
        pthread_join(closers[i], NULL);
    }
}

static void flood_and_never_read(const char *socket)
{
    struct peer peer;
    peer_open(&peer, socket);
    peer_flood(&peer);
    usleep(HOLD_US);
    close(peer.socket);
}

static void (*const acts[RUDE_KINDS])(const char *socket) = {
    run_a_costly_operator,   run_many_long_jobs,     hoard_operators,      hoard_memory,
    use_a_large_buffer_once, send_lingering_sockets, flood_and_never_read, run_a_costly_operator_on_the_gpu};

void rude_client_run(const char *socket, struct board *board, unsigned kind)
{
    for (; !board->must_stop; board->rude_count++) {
        acts[kind](socket);
        usleep(below(HOLD_US));
    }
    child_exit();
}

/* ---- The polite one ---- */

void polite_client_run(const char *socket, struct board *board, unsigned unused)
{
    (void)unused;
    enum { COUNT = 1000, PAUSE_US = 2000 };
    scand_client *client = client_connect(socket);
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT);
    scand_job job = sum_job(0, x, y, COUNT);
    require(scand_run(client, &job, NULL, &err) == 0, err.message); /* which may wait for its kernel */
    while (!board->must_stop) {
        usleep(PAUSE_US);
        x[0]++;
        uint64_t start = now_ns();
        require(scand_run(client, &job, NULL, &err) == 0, err.message);
        board->waits[min_u64((now_ns() - start) / WAIT_STEP_NS, WAIT_STEPS - 1)]++;
        require(is_running_sum(x, y, COUNT), "a wrong result of the polite client's");
    }
    child_exit();
}
