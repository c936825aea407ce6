/* What other tools call our commands, options, operators, types and engines. These words are suggested from,
 * and never accepted, so that a script has one spelling. */
#ifndef SCANCTL_SYNONYMS_H
#define SCANCTL_SYNONYMS_H

#include "common/suggest.h"

/* As suggestion_consider, but a synonym of the name is as near as can be. An option's name has no dashes. */
bool consider_with_synonyms(struct suggestion *suggestion, const char *name);

#endif
