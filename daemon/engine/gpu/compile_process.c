/* The child's standard input is a socket. On it comes a `struct compile_request` and a program, and back goes
 * a `struct compile_reply` and a cubin. */
#include "daemon/engine/gpu/compile_process.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/engine/gpu/gpu.h"

enum { WATCH_MS = 20 };

struct compile_request {
    struct compile_target target;
    size_t size; /* with the zero byte */
};

struct compile_reply {
    scand_error error;
    size_t size;
};

/* Both return false if the other end has gone. */
static bool send_all(int socket, const void *bytes, size_t size)
{
    for (ssize_t sent; size > 0; bytes = (const char *)bytes + sent, size -= (size_t)sent)
        if ((sent = send(socket, bytes, size, MSG_NOSIGNAL)) <= 0)
            return false;
    return true;
}

static bool receive_all(int socket, void *bytes, size_t size)
{
    for (ssize_t got; size > 0; bytes = (char *)bytes + got, size -= (size_t)got)
        if ((got = recv(socket, bytes, size, 0)) <= 0)
            return false;
    return true;
}

/* ---- The child ---- */

void gpu_compile_main(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, GPU_COMPILE_NAME);
    struct compile_request request;
    char *program = receive_all(STDIN_FILENO, &request, sizeof request) ? malloc(request.size) : NULL;
    if (!program || !receive_all(STDIN_FILENO, program, request.size))
        _exit(EXIT_FAILURE);

    struct compile_reply reply = {0};
    struct compiler *compiler;
    struct bytes cubin = {0};
    if (compiler_create(request.target.driver_version, request.target.architecture, &compiler,
                        &reply.error) == 0)
        compiler_compile(compiler, program, &cubin, &reply.error);
    reply.size = cubin.size;
    _exit(!send_all(STDIN_FILENO, &reply, sizeof reply) || !send_all(STDIN_FILENO, cubin.data, cubin.size));
}

/* ---- The parent ---- */

/* These two give 0 for a process that has ended. */
static uint64_t seconds_used(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    return clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0 ? (uint64_t)time.tv_sec
                                                                                     : 0;
}

static uint64_t bytes_resident(pid_t pid)
{
    char path[32], line[128];
    snprintf(path, sizeof path, "/proc/%d/statm", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    const char *second = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    fclose(file);
    return second ? strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

/* Returns once it has answered or ended, or is past a limit. */
static int watch(pid_t pid, int socket, const struct compile_limits *limits, scand_error *err)
{
    static const char advice[] = "simplify the operator, or run the job on the CPU";
    while (poll(&(struct pollfd){socket, .events = POLLIN}, 1, WATCH_MS) <= 0) {
        if (seconds_used(pid) >= limits->seconds)
            return fail(err, SCAND_ERR_LIMIT,
                        "the job's kernel takes longer to compile than scand's --compile-time, %u s: %s",
                        limits->seconds, advice);
        if (bytes_resident(pid) > limits->bytes)
            return fail(err, SCAND_ERR_LIMIT,
                        "the job's kernel takes more to compile than scand's --compile-memory, %" PRIu64
                        " bytes: %s",
                        limits->bytes, advice);
    }
    return 0;
}

static int fail_as_ended(scand_error *err)
{
    return fail(err, SCAND_ERR_GPU, "cannot compile a kernel: the compiler crashed, or was killed");
}

static int receive_cubin(int socket, struct bytes *cubin, scand_error *err)
{
    struct compile_reply reply;
    if (!receive_all(socket, &reply, sizeof reply))
        return fail_as_ended(err);
    if (reply.error.code)
        return fail(err, reply.error.code, "%s", reply.error.message);
    void *data = malloc(reply.size);
    if (!data)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a compiled kernel");
    if (!receive_all(socket, data, reply.size)) {
        free(data);
        return fail_as_ended(err);
    }
    *cubin = (struct bytes){data, reply.size};
    return 0;
}

/* The child inherits this thread's blocked signals, so one that is meant for a whole job does not end it.
 * Returns an errno value. */
static int spawn(int socket, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    if (!error)
        error =
            posix_spawn(pid, "/proc/self/exe", &actions, NULL, (char *[]){GPU_COMPILE_NAME, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

int compile_in_child(struct compile_target target, const struct compile_limits *limits, const char *program,
                     struct bytes *cubin, scand_error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot start the compiler: %m");
    pid_t pid;
    int error = spawn(pair[1], &pid);
    close(pair[1]);
    if (error) {
        close(pair[0]);
        return fail(err, SCAND_ERR_SYSTEM, "cannot start the compiler: %s", strerror(error));
    }

    struct compile_request request = {target, strlen(program) + 1};
    bool is_sent = send_all(pair[0], &request, sizeof request) && send_all(pair[0], program, request.size);
    int status = is_sent ? watch(pid, pair[0], limits, err) : fail_as_ended(err);
    if (status == 0)
        status = receive_cubin(pair[0], cubin, err);
    else
        kill(pid, SIGKILL);
    close(pair[0]);
    waitpid(pid, NULL, 0);
    return status;
}
