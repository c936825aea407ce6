#include <stdlib.h>

#include "client/scanctl/launch/launch.h"
#include "client/scanctl/support/report.h"

int private_daemon_start(struct membership *daemon, struct launch *launch)
{
    scand_error err;
    if (membership_begin(daemon, launch, &err) == 0)
        return 0;
    if (!daemon->is_first || !daemon->reply.logged_status)
        report("%s", err.message);
    return daemon->reply.logged_status == EXIT_USAGE ? EXIT_USAGE : EXIT_NO_DAEMON;
}

int connect_or_start_daemon(struct membership *daemon, const char *socket_path, const char *engine,
                            scand_client **client)
{
    scand_error err;
    setenv("SCAND_AUTOSTART", "0", 1);
    if (scand_connect(socket_path, client, &err) == 0)
        return 0;
    const char *from_environment = getenv("SCAND_SOCKET");
    if (!socket_path && !(from_environment && *from_environment) && err.code == SCAND_ERR_NO_DAEMON) {
        struct launch launch = {LAUNCH_ONCE, .options = (const char *[]){"--engine", engine, NULL}};
        int status = private_daemon_start(daemon, &launch);
        if (status != 0 || scand_connect(daemon->reply.socket_path, client, &err) == 0)
            return status;
    }
    return complain(EXIT_NO_DAEMON, "%s", err.message);
}
