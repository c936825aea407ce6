/* Finds the daemon and shakes hands with it. Any thread; blocks. */
#ifndef SCAND_DIAL_H
#define SCAND_DIAL_H

#include <stdbool.h>
#include <sys/un.h>

#include "proto/packet.h"

/* Returns the socket, and leaves in `packet` a Reply with a sound Welcome. `path` is scand_connect's,
 * and `address` receives where the daemon was found. `for_status` is the Hello's. */
int dial(const char *path, struct sockaddr_un *address, bool for_status, struct packet *packet,
         scand_error *err);

/* The same, for a daemon at just that address. */
int dial_again(const struct sockaddr_un *address, bool for_status, struct packet *packet, scand_error *err);

/* Sends a request, and waits for one Reply. Returns as packet_receive does, once it must or the time is up.
 */
int dial_exchange(int socket, const Wire__Request *request, struct packet *packet, uint64_t deadline,
                  scand_error *err);

#endif
