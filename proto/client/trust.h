/* Whether a daemon may be shown this process's memory. Any thread. */
#ifndef SCAND_TRUST_H
#define SCAND_TRUST_H

#include "scand.h"

/* `socket` has just connected to `path`, and nothing has been sent on it. */
int trust_check(int socket, const char *path, scand_error *err);

#endif
