#include "proto/client/dial.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/deadline.h"
#include "common/error.h"
#include "proto/client/local_rank.h"
#include "proto/client/trust.h"

/* A supervisor's socket takes connections while the daemon behind it is still starting CUDA. */
enum { HANDSHAKE_SECONDS = 30 };

static const char system_socket[] = "/run/scand/scand.sock";

static int fail_timeout(const char *path, scand_error *err)
{
    return fail(err, SCAND_ERR_NO_DAEMON, "no daemon at %s: no answer in %d s", path, HANDSHAKE_SECONDS);
}

/* While the backlog is full, connect waits for as long as a send would. */
static int connect_until(int fd, const struct sockaddr_un *address, uint64_t deadline, scand_error *err)
{
    while (now_ns() < deadline) {
        struct timespec left = time_left(deadline);
        struct timeval timeout = {left.tv_sec, left.tv_nsec / 1000 | 1}; /* zero would mean for ever */
        if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0)
            return fail(err, SCAND_ERR_SYSTEM, "cannot set a timeout for %s: %m", address->sun_path);
        if (connect(fd, (const struct sockaddr *)address, sizeof *address) == 0)
            return 0;
        if (errno != EINTR && errno != EAGAIN)
            return fail(err, SCAND_ERR_NO_DAEMON, "no daemon at %s: %m", address->sun_path);
    }
    return fail_timeout(address->sun_path, err);
}

static int take_welcome(struct dialer *dialer, scand_error *err)
{
    const Wire__Reply *reply = (const Wire__Reply *)dialer->packet.message;
    dialer->welcome = reply->welcome;
    if (reply->farewell)
        return fail_as_told(reply->farewell, err);
    if (!reply->welcome || reply->welcome->max_in_flight == 0)
        return fail(err, SCAND_ERR_PROTOCOL, "its first packet is no welcome");
    if (reply->welcome->version != PROTOCOL_VERSION)
        return fail(err, SCAND_ERR_PROTOCOL, "it speaks protocol %u, and this library %d",
                    reply->welcome->version, PROTOCOL_VERSION);
    return 0;
}

int dial_exchange(int socket, const Wire__Request *request, struct packet *packet, uint64_t deadline,
                  scand_error *err)
{
    /* A daemon that has hung up already may have said why. */
    int status = packet_send(socket, &request->base, -1, err);
    if (status < 0 && status != SCAND_ERR_LOST)
        return status;
    for (status = PACKET_WOULD_BLOCK; status == PACKET_WOULD_BLOCK && now_ns() < deadline;) {
        poll_until(socket, POLLIN, deadline);
        status = packet_receive(socket, &wire__reply__descriptor, packet, err);
        if (packet->fd >= 0)
            close(packet->fd);
    }
    return status;
}

static int shake_hands(struct dialer *dialer, int fd, uint64_t deadline, scand_error *err)
{
    const char *path = dialer->address.sun_path;
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.has_for_status = hello.for_status = dialer->for_status;
    hello.has_starts_gpu = hello.starts_gpu = dialer->starts_gpu;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.hello = &hello;

    scand_error cause;
    int status = dial_exchange(fd, &request, &dialer->packet, deadline, &cause);
    if (status == PACKET_WOULD_BLOCK)
        return fail_timeout(path, err);
    if (status == SCAND_ERR_LOST)
        return fail(err, SCAND_ERR_NO_DAEMON, "no daemon at %s: %s", path, cause.message);
    if (status < 0 || take_welcome(dialer, &cause) < 0)
        return fail(err, cause.code, "cannot use the daemon at %s: %s", path, cause.message);
    return 0;
}

static int open_socket(struct dialer *dialer)
{
    if (dialer->fork_lock)
        pthread_mutex_lock(dialer->fork_lock);
    dialer->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    dialer->has_socket = dialer->socket >= 0;
    if (dialer->fork_lock)
        pthread_mutex_unlock(dialer->fork_lock);
    return dialer->socket;
}

void dial_close(struct dialer *dialer)
{
    if (dialer->fork_lock)
        pthread_mutex_lock(dialer->fork_lock);
    close(dialer->socket);
    dialer->has_socket = false;
    if (dialer->fork_lock)
        pthread_mutex_unlock(dialer->fork_lock);
}

static int dial_address(struct dialer *dialer, scand_error *err)
{
    const char *path = dialer->address.sun_path;
    int fd = open_socket(dialer);
    if (fd < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot make a socket for %s: %m", path);
    uint64_t deadline = now_ns() + HANDSHAKE_SECONDS * SECOND;
    int status = connect_until(fd, &dialer->address, deadline, err);
    if (status == 0)
        status = trust_check(fd, path, err);
    if (status == 0)
        status = shake_hands(dialer, fd, deadline, err);
    if (status == 0)
        return fd;
    dial_close(dialer);
    return status;
}

static int dial_path(struct dialer *dialer, const char *path, scand_error *err)
{
    char anchored[PATH_MAX];
    socket_anchor(path, anchored);
    int status = socket_address(anchored, &dialer->address, err);
    return status < 0 ? status : dial_address(dialer, err);
}

static int dial_by_rank(struct dialer *dialer, const char *first, scand_error *err)
{
    char path[PATH_MAX];
    socket_for_local_rank(first, path);
    return dial_path(dialer, path, err);
}

/* A set-user-ID program must not hand its memory to a daemon of its caller's choosing. */
static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static int dial_service(struct dialer *dialer, scand_error *err)
{
    const char *runtime_folder = variable("XDG_RUNTIME_DIR");
    if (!runtime_folder)
        return dial_by_rank(dialer, system_socket, err);

    char user_socket[PATH_MAX];
    snprintf(user_socket, sizeof user_socket, "%s/scand/scand.sock", runtime_folder);
    scand_error user, system;
    int fd = dial_by_rank(dialer, user_socket, &user);
    if (fd >= 0)
        return fd;
    /* No daemon can listen at a path that is too long, either. */
    if (fd != SCAND_ERR_NO_DAEMON && fd != SCAND_ERR_INVALID)
        return fail(err, fd, "%s", user.message);
    fd = dial_by_rank(dialer, system_socket, &system);
    return fd >= 0 ? fd : fail(err, fd, "%s; %s", system.message, user.message);
}

static int autostart(struct dialer *dialer, scand_error *err)
{
    struct launch launch = {LAUNCH_AUTOSTART, .options = (const char *[]){"--lazy-gpu", NULL},
                            .only_joins = dialer->for_status};
    dialer->is_autostarted = true;
    membership_end(&dialer->membership, false);
    int status = membership_begin(&dialer->membership, &launch, err);
    if (status == 0 && (status = dial_path(dialer, dialer->membership.reply.socket_path, err)) < 0)
        membership_end(&dialer->membership, false);
    return status;
}

int dial(struct dialer *dialer, const char *path, scand_error *err)
{
    if (path)
        return dial_path(dialer, path, err);
    if ((path = variable("SCAND_SOCKET")))
        return dial_by_rank(dialer, path, err);
    scand_error service, own;
    int fd = dial_service(dialer, &service);
    const char *setting = variable("SCAND_AUTOSTART");
    if (fd != SCAND_ERR_NO_DAEMON || getauxval(AT_SECURE) || (setting && strcmp(setting, "1") != 0))
        return fd >= 0 ? fd : fail(err, fd, "%s", service.message);
    fd = autostart(dialer, &own);
    if (fd < 0 && dialer->for_status)
        return fail(err, fd, "%s; %s", service.message, own.message);
    return fd >= 0 ? fd : fail(err, fd, "no daemon answers, and none could be started: %s", own.message);
}

int dial_again(struct dialer *dialer, scand_error *err)
{
    int fd = dial_address(dialer, err);
    return fd == SCAND_ERR_NO_DAEMON && dialer->is_autostarted ? autostart(dialer, err) : fd;
}
