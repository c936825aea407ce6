/* A supervisor's private folder, for its sockets, its log and the pipes of MPS. */
#ifndef SCANCTL_FOLDER_H
#define SCANCTL_FOLDER_H

#include <limits.h>

#include "proto/client/launch.h"

/* Makes one, and removes those of supervisors that were killed. With `has_log`, standard error goes there. */
int folder_create(char folder[SOCKET_PATH_MAX], bool has_log, scand_error *err);

/* A log that is not empty becomes the last log. */
void folder_destroy(const char *folder);

void last_log_path(char path[PATH_MAX]);

#endif
