/* A client's memfd, mapped so that nothing the client does to it can crash the daemon or make it pay.
 * Blocking work. */
#ifndef SCAND_MEMFD_H
#define SCAND_MEMFD_H

#include "daemon/limits.h"
#include "daemon/server/holes.h"

/* Gives a mapping that has its size and flag the first bytes of `fd`, which stays the caller's. They are
 * charged to `account`. */
int memfd_map(int fd, struct account *account, struct mapping *mapping, scand_error *err);
void memfd_unmap(struct account *account, struct mapping *mapping);

#endif
