/* Finds equal keys, bit for bit: to number groups, and to warn a user who takes runs for groups. */
#ifndef SCANCTL_RUNS_H
#define SCANCTL_RUNS_H

#include "client/scanctl/array/array.h"

/* In a vector of keys, the index of the first that starts its second run. 0 if there is none, or not the
 * memory to find out. */
uint64_t runs_first_repeat(const struct ndarray *keys);

/* Whether a vector's keys never fall. */
bool runs_rise(const struct ndarray *keys);

/* Gives each key of a vector the number of its group, from 0 in order of first appearance, and sets *count to
 * the number of groups. The numbers wrap if those are over 2^32. False if out of memory. */
bool runs_number_groups(const struct ndarray *keys, uint32_t *groups, uint64_t *count);

enum { KEY_TEXT_MAX = 128 };

/* Returns `text`, holding a key for a message, cut short if it is long. */
const char *runs_key_text(const struct ndarray *keys, uint64_t index, char text[KEY_TEXT_MAX]);

#endif
