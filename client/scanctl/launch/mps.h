/* An MPS server of a job's own. Its pipes are in a private folder, so no other program is drawn in. */
#ifndef SCANCTL_MPS_H
#define SCANCTL_MPS_H

#include <stdio.h>

/* Starts the control daemon in a new `folder`, and joins it. That starts the server for its first client.
 * pclose of the result, or the death of this process, ends both and removes the folder. Returns NULL once the
 * reason is on standard error. */
FILE *mps_start(const char *folder);

/* Makes the programs that this process starts from now on clients of that server. */
void mps_join(const char *folder);

#endif
