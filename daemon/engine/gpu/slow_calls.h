/* The driver has one lock, which every launch needs. Pinning, unpinning and loading a module hold it for as
 * long as they take, and may wait under it for calls that make or free GPU memory. So all of those go in
 * pieces where they can, and the pieces take turns: a launch waits for one at most. Any thread. */
#ifndef SCAND_GPU_SLOW_CALLS_H
#define SCAND_GPU_SLOW_CALLS_H

#include <stdbool.h>

/* Around one piece. Turns go in the order of asking. */
void slow_call_begin(void);
void slow_call_end(void);

/* Says that there are jobs to launch, so a long piece should be followed by a pause. */
void slow_calls_make_way(void);

/* ---- Some also wait, under the lock, for every kernel that is running: they drain the GPU ---- */

/* Around all the pieces of those. It first waits out a long slice, where that holds up nobody. */
void drain_begin(void);
void drain_end(void);

/* Slices should then be short. */
bool drain_is_wanted(void);

/* Around a slice that cannot be made short, on one thread. It waits for the drains that have begun. */
void long_slice_begin(void);
void long_slice_end(void);

#endif
