/* An MPS server of a job's own. Its pipes are in a private folder, so no other program is drawn in. */
#ifndef SCANCTL_MPS_H
#define SCANCTL_MPS_H

#include <stdio.h>

#include "scand.h"

/* Starts the control daemon in `folder`, and joins it. That starts the server for its first client. pclose of
 * `janitor`, or the death of this process, ends both and removes the folder. */
int mps_start(const char *folder, FILE **janitor, scand_error *err);

/* Makes the programs that this process starts from now on clients of that server. */
void mps_join(const char *folder);

#endif
