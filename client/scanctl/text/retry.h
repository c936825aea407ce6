/* Reads a refused table again with other options, to learn whether they are worth advising. They are if the
 * table is then read, or if it has a second fault for which there is advice in turn. */
#ifndef SCANCTL_RETRY_H
#define SCANCTL_RETRY_H

#include "client/scanctl/text/table.h"

/* False for a file that such options do not apply to. */
bool retry_with_options(const struct table *table, const struct table_options *given);

bool retry_with_type(const struct table *table, uint32_t type);

#endif
