/* What other tools call our commands, options, operators, types and engines. Such a word only leads to a
 * suggestion. It is never accepted, so that each thing has one spelling. */
#ifndef SCANCTL_SYNONYMS_H
#define SCANCTL_SYNONYMS_H

#include "common/suggest.h"

/* As suggestion_consider, but a synonym of the name counts as an exact match. An option's name has no
 * dashes. */
bool consider_with_synonyms(struct suggestion *suggestion, const char *name);

#endif
