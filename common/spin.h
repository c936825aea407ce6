/* Looking out for work without sleeping, for as long as that pays. */
#ifndef SCAND_SPIN_H
#define SCAND_SPIN_H

#include <stdbool.h>
#include <stdint.h>

/* Offers the core to any thread that needs it, such as the one that is waited for. False if the caller should
 * sleep instead: the deadline has passed, or this thread's core has lately been crowded. */
bool spin_until(uint64_t deadline);

#endif
