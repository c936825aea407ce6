/* Asks the daemon how it is doing. It is for scanctl, and not exported. */
#ifndef SCAND_STATUS_H
#define SCAND_STATUS_H

#include "proto/scand.pb-c.h"
#include "scand.h"

/* Like scand_connect, but root and the daemon's user get in even at a limit on connections. */
int status_connect(const char *path, scand_client **out, scand_error *err);

/* The connection must be used for nothing else. The status is good until the next call on it. Each holder has
 * an amount for each quota, and the latency has one count more than it has bounds. */
int status_fetch(scand_client *client, const Wire__Status **out, scand_error *err);

#endif
