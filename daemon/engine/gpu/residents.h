/* Resident blocks: each stays for a moment after a brief job, and takes the next for the same kernel from a
 * mailbox in pinned memory. Such a job needs no call of the driver's, so any thread may post it and look for
 * the answer. A block leaves when it is idle, old or recalled; mail that it has left behind was not begun.
 *
 * Whoever has taken a mailbox has it for one job. */
#ifndef SCAND_GPU_RESIDENTS_H
#define SCAND_GPU_RESIDENTS_H

#include "daemon/engine/engine.h"
#include "daemon/engine/gpu/kernel.h"

struct residents;

/* The context must be current for these two, for residents_launch and for residents_await. */
int residents_create(const struct device *device, struct residents **out, scand_error *err);
void residents_destroy(struct residents *residents);

/* Gives a brief run to a block that is waiting for one. False if there is none. */
bool residents_post(struct residents *residents, struct run *run);

/* Whether a new block would find a mailbox, and be let stay. */
bool residents_have_room(struct residents *residents);

/* Gives a brief run to a new block of its line kernel's `twin`. Returns RUN_BUSY, or RUN_PAUSED if no mailbox
 * is free, or fails. */
int residents_launch(struct residents *residents, const struct kernel *twin, struct run *run,
                     scand_error *err);

/* As poll in struct engine, for a run that has a resident. A paused one has not begun, and has no cursor. */
int residents_poll(struct residents *residents, struct run *run, scand_error *err);

/* When the oldest job without an answer was posted, or NO_DEADLINE. */
uint64_t residents_busy_since(struct residents *residents);

/* Blocks leave after the job that they have, from a recall until the readmission that pairs with it. That is
 * for calls of the driver's that may wait for every kernel. */
void residents_recall(struct residents *residents);
void residents_readmit(struct residents *residents);

/* The same for a moment, in which a client's own context can have the GPU. */
void residents_make_way(struct residents *residents);

/* Waits until the blocks that were there at a recall have ended. */
void residents_await(struct residents *residents);

#endif
