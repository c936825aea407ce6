#include "daemon/server/strays.h"

#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

/* Only a file's last close lingers. So they are first sent to a socket that holds them all, and while one
 * lingers the rest take up none of the daemon's descriptors. */
void strays_close(const struct descriptors *strays)
{
    int pair[2];
    bool has_pair = strays->count > 1 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0;
    if (has_pair) {
        packet_send_bytes(pair[0], (struct iovec){"", 1}, strays->fds, strays->count, NULL);
        close(pair[0]);
    }
    for (size_t i = 0; i < strays->count; i++)
        close(strays->fds[i]);
    if (has_pair)
        close(pair[1]);
}
