/* Unix sockets in the file system, for the daemon, its supervisor and its clients. Any thread. */
#ifndef SCAND_SOCKET_H
#define SCAND_SOCKET_H

#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "scand.h"

enum { SOCKET_PATH_MAX = sizeof((struct sockaddr_un){0}.sun_path) };

int socket_address(const char *path, struct sockaddr_un *address, scand_error *err);

/* Makes a relative path absolute where that fits in an address, so that it still holds after chdir. */
void socket_anchor(const char *path, char anchored[PATH_MAX]);

/* Who is at the other end. If nobody is, the pid is 0 and the user NO_USER. */
struct ucred socket_peer(int fd);
#define NO_USER ((uid_t)-1)

/* Each peer takes a descriptor, and the usual soft limit is only there for the sake of select. */
void socket_allow_many(void);

struct listener {
    int fd; /* -1 once closed */
    struct sockaddr_un address;
    struct stat file; /* of the socket that we made; zeros for an inherited one */
};

/* Listens at `path`, or receives there if the type is SOCK_DGRAM. The socket does not block. It replaces a
 * file only if that is a socket that nobody listens on. */
int listener_bind(struct listener *listener, const char *path, int type, scand_error *err);

/* Removes the file only if it is the very one that we made. May be called twice. */
void listener_close(struct listener *listener);

#endif
