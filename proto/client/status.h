/* Asks the daemon how it is doing. One thread only; blocks. */
#ifndef SCAND_STATUS_H
#define SCAND_STATUS_H

#include "proto/scand.pb-c.h"
#include "scand.h"

/* Finds the daemon as scand_connect does, but root and the daemon's user get in even at a limit on
 * connections. The status is good until the next call. Each holder has an amount for each quota, and the
 * latency has one count more than it has bounds. */
int status_fetch(const char *path, const Wire__Status **out, scand_error *err);

#endif
