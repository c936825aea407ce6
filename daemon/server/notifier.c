#include "daemon/server/notifier.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/log.h"

static uint64_t watchdog_ms(void)
{
    const char *microseconds = getenv("WATCHDOG_USEC"), *pid = getenv("WATCHDOG_PID");
    bool is_ours = microseconds && (!pid || strtol(pid, NULL, 10) == getpid());
    return is_ours ? divide_up(strtoull(microseconds, NULL, 10), 1000) : 0;
}

int notifier_open(struct notifier *notifier, scand_error *err)
{
    *notifier = (struct notifier){.fd = -1, .address.sun_family = AF_UNIX};
    const char *name = getenv("NOTIFY_SOCKET");
    if (!name || !*name)
        return 0;
    size_t length = strlen(name);
    if ((*name != '/' && *name != '@') || length >= sizeof notifier->address.sun_path)
        return fail(err, SCAND_ERR_INVALID,
                    "NOTIFY_SOCKET must begin with / or @, and have under %zu bytes: %s",
                    sizeof notifier->address.sun_path, name);
    memcpy(notifier->address.sun_path, name, length + 1);
    if (*name == '@')
        notifier->address.sun_path[0] = 0;
    notifier->address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    notifier->watchdog_ms = watchdog_ms();

    /* A busy manager is worth a short wait, since readiness is announced only once. */
    struct timeval timeout = {.tv_sec = 1};
    notifier->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (notifier->fd < 0 || setsockopt(notifier->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot make a socket for the service manager: %m");
    return 0;
}

void notifier_send(const struct notifier *notifier, const char *state)
{
    if (notifier->fd >= 0 && sendto(notifier->fd, state, strlen(state), MSG_NOSIGNAL,
                                    (const struct sockaddr *)&notifier->address, notifier->address_size) < 0)
        log_warning("cannot send %s to the service manager: %m", state);
}

void notifier_close(struct notifier *notifier)
{
    if (notifier->fd >= 0)
        close(notifier->fd);
}
