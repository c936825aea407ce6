/* The help, on standard output. completion/scanctl.bash reads its lists of commands, options and choices. */
#ifndef SCANCTL_HELP_H
#define SCANCTL_HELP_H

#include "client/scanctl/support/subcommand.h"

/* `commands` ends with a NULL. */
void help_print_overview(const struct subcommand *const *commands);
void help_print_command(const struct subcommand *command);

#endif
