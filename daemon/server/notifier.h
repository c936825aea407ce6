/* Tells a service manager how the daemon is, in the way of sd_notify(3). Without one it does nothing. */
#ifndef SCAND_NOTIFIER_H
#define SCAND_NOTIFIER_H

#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "scand.h"

struct notifier {
    /* -1 if nobody listens. Kept open, so that running out of descriptors does not look like a hang. */
    int fd;
    struct sockaddr_un address;
    socklen_t address_size;
    uint64_t watchdog_ms; /* the manager kills us after so long without WATCHDOG=1; 0 if it never does */
};

/* Reads $NOTIFY_SOCKET, $WATCHDOG_USEC and $WATCHDOG_PID. Call notifier_close either way. */
int notifier_open(struct notifier *notifier, scand_error *err);

void notifier_send(const struct notifier *notifier, const char *state);
void notifier_close(struct notifier *notifier);

#endif
