/* Ranks meet at an abstract socket address made from their user and job. The first to bind it starts the
 * supervisor. The kernel frees the address when the supervisor exits, so no lock or stale file is
 * involved. */
#include "client/scanctl/launch/membership.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/scanctl/launch/job_key.h"
#include "client/scanctl/support/report.h"

/* An attempt fails only while a supervisor is starting or exiting. */
enum { MAX_ATTEMPTS = 3000, RETRY_US = 10000, TRY_AGAIN = -1 };

struct rendezvous {
    struct sockaddr_un address;
    socklen_t address_size;
    const char *socket_path;
    const char *const *options;
};

/* -1 if the address is taken. */
static int try_to_listen(const struct rendezvous *rendezvous)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (bind(fd, (const struct sockaddr *)&rendezvous->address, rendezvous->address_size) == 0 &&
                   listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

static int try_to_join(struct membership *membership, const struct rendezvous *rendezvous)
{
    int fd = membership->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return complain(EXIT_NO_DAEMON, "cannot make a socket: %m");
    int listener = try_to_listen(rendezvous);
    bool is_first = listener >= 0;
    bool is_connected =
        connect(fd, (const struct sockaddr *)&rendezvous->address, rendezvous->address_size) == 0;
    if (is_first && is_connected)
        supervisor_spawn(listener, rendezvous->socket_path, rendezvous->options);
    if (is_first)
        close(listener);
    if (!is_connected)
        return TRY_AGAIN;
    if (!peer_is_this_user(fd))
        return complain(EXIT_NO_DAEMON, "another user holds the address @%s; name this job with SCAND_JOB",
                        rendezvous->address.sun_path + 1);

    struct startup_reply *reply = &membership->reply;
    if (TEMP_FAILURE_RETRY(recv(fd, reply, sizeof *reply, 0)) != sizeof *reply)
        return is_first ? complain(EXIT_NO_DAEMON, "the shared scand was ended while it started") : TRY_AGAIN;
    if (reply->status != 0 && !is_first)
        report("the shared scand did not start; the first rank on this node has said why");
    return reply->status;
}

int membership_begin(struct membership *membership, const char *socket_path, const char *const *options)
{
    struct rendezvous rendezvous = {
        .address.sun_family = AF_UNIX, .socket_path = socket_path, .options = options};
    char *name = rendezvous.address.sun_path + 1;
    int length = snprintf(name, sizeof rendezvous.address.sun_path - 1, "scanctl-%u-%016" PRIx64, geteuid(),
                          job_key(socket_path, options));
    rendezvous.address_size = (socklen_t)(name + length - (char *)&rendezvous.address);

    for (int i = 0; i < MAX_ATTEMPTS; i++) {
        int status = try_to_join(membership, &rendezvous);
        if (status != TRY_AGAIN)
            return status;
        close(membership->fd);
        usleep(RETRY_US);
    }
    membership->fd = -1;
    return complain(EXIT_NO_DAEMON, "can neither take nor reach the address @%s, where this job's ranks meet",
                    name);
}

void membership_end(struct membership *membership)
{
    if (membership->fd < 0)
        return;
    if (peer_is_this_user(membership->fd) && shutdown(membership->fd, SHUT_WR) == 0)
        (void)TEMP_FAILURE_RETRY(recv(membership->fd, &(char){0}, 1, 0));
    close(membership->fd);
}
