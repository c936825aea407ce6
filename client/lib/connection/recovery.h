/* Connecting again after a loss. Any thread.
 *
 * Whatever waits for the daemon, or makes or destroys a handle, does so while it holds the connection, which
 * is replaced only when nobody does. So no call spans two daemons, and each handle is either registered or
 * marked as lost. Submitting and reaping hold nothing, since they must not block: the channel turns
 * submissions away until all is restored. */
#ifndef SCAND_RECOVERY_H
#define SCAND_RECOVERY_H

#include "scand.h"

/* Resolves the client and holds its connection, having first replaced it if it was lost. On failure nothing
 * is held. The thread must not hold it already. */
int connection_acquire(scand_client **client, scand_error *err);

/* Holds it as it is, lost or not. */
void connection_hold(scand_client *client);

void connection_release(scand_client *client);

#endif
