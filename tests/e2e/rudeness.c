#include "tests/e2e/rudeness.h"

#include <netinet/in.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/util.h"
#include "tests/support/test.h"

void raise_descriptor_limit(void)
{
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
}

struct lingerer lingerer_create(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *name = (struct sockaddr *)&address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0),
        fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int small = 4096;
    REQUIRE(listener >= 0 && fd >= 0);
    REQUIRE(setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &small, sizeof small) == 0 &&
            setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &small, sizeof small) == 0);
    REQUIRE(bind(listener, name, sizeof address) == 0 && listen(listener, 1) == 0 &&
            getsockname(listener, name, &(socklen_t){sizeof address}) == 0 &&
            connect(fd, name, sizeof address) == 0);
    int reader = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    close(listener);
    static const char unread[65536];
    while (send(fd, unread, sizeof unread, MSG_DONTWAIT) > 0)
        continue;
    REQUIRE(reader >= 0 &&
            setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 60}, sizeof(struct linger)) == 0);
    return (struct lingerer){fd, reader};
}

void peer_send_descriptors(struct peer *peer, const int *fds, size_t count)
{
    Wire__CreateBuffer creation = WIRE__CREATE_BUFFER__INIT;
    creation.buffer = creation.size = 1;
    creation.where = SCAND_HOST;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.create_buffer = &creation;
    uint8_t bytes[64];
    struct iovec packed = {bytes, wire__request__pack(&request, bytes)};
    scand_error err;
    REQUIRE_OK(packet_send_bytes(peer->socket, packed, fds, count, &err), err);
}

/* combine calls a helper so many times, and that has 50 such statements. */
static const char *nested_source(const char *statement, int calls, unsigned number)
{
    static char text[4096];
    char *end = text + sprintf(text, "double h(double x, double b) {");
    for (int i = 0; i < 50; i++)
        end += sprintf(end, "%s", statement);
    end += sprintf(end, "return x;}\ndouble combine(double a, double b) { a += b + %u;", number);
    for (int i = 0; i < calls; i++)
        end += sprintf(end, "a=h(a,b);");
    sprintf(end, "return a;}\n");
    return text;
}

const char *costly_source(int calls)
{
    return nested_source("x=pow(x,0.9999);", calls / 50, 0);
}

const char *bulky_source(unsigned number)
{
    return nested_source("x=x*b;", 190, number);
}

enum { ENDLESS_TAG = 1 };

void endless_job_start(scand_client *client, const scand_op *op, uint32_t engine)
{
    scand_error err;
    double *x = scand_alloc(client, 2 * sizeof *x, &err);
    REQUIRE_OK(x ? 0 : -1, err);
    *x = 1.1;
    scand_job job = {.tag = ENDLESS_TAG,
                     .op = op,
                     .kind = SCAND_REDUCE,
                     .engine = engine,
                     .in = scand_array_of(x),
                     .out = scand_array_of(x + 1),
                     .extents = {1ULL << 40}};
    job.in.strides = (int64_t[]){0};
    REQUIRE(scand_submit(client, &job, 1, &err) == 1);
}

void endless_jobs_end(scand_client *const *clients, size_t count)
{
    enum { PATIENCE_MS = 60 * 1000 };
    for (size_t i = 0; i < count; i++)
        REQUIRE(scand_cancel(clients[i], ENDLESS_TAG, NULL) == 1);
    for (size_t i = 0; i < count; i++) {
        scand_result result;
        REQUIRE(scand_reap(clients[i], &result, 1, PATIENCE_MS, NULL) == 1);
        CHECK_ERROR(result.error, SCAND_ERR_CANCELLED, "cancelled");
        scand_disconnect(clients[i]);
    }
}

uint64_t take_all_memory(scand_client *client, uint32_t where, scand_buffer *kept[MOST_TAKEN + 1])
{
    scand_buffer *own[MOST_TAKEN + 1], **buffers = kept ? kept : own;
    uint64_t taken = 0, count = 0;
    for (uint64_t size = 64 * GIB; size >= 4096 && count < MOST_TAKEN;) {
        if (scand_buffer_create(client, where, size, &buffers[count], NULL) == 0) {
            taken += size;
            count++;
        } else {
            size /= 2;
        }
    }
    buffers[count] = NULL;
    return taken;
}
