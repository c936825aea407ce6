/* Which of some names a mistyped word was meant to be.
 *
 *     struct suggestion suggestion = {.typed = word};
 *     for (...)
 *         suggestion_consider(&suggestion, names[i]);
 *     if (suggestion.nearest) ... */
#ifndef SCAND_SUGGEST_H
#define SCAND_SUGGEST_H

#include <stdbool.h>

struct suggestion {
    const char *typed;
    const char *nearest; /* NULL while no name is near; of equals, the first */
    unsigned cost;       /* of the typos between the two */
};

/* A name is near if few keys were missed, added or swapped, or if the word is its start. Letter case does not
 * count. Returns whether the name is now the nearest. */
bool suggestion_consider(struct suggestion *suggestion, const char *name);

#endif
