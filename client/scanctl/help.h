/* The help, on standard output. completion/scanctl.bash reads its lists of commands, options and choices. */
#ifndef SCANCTL_HELP_H
#define SCANCTL_HELP_H

#include "client/scanctl/commands.h"

void help_print_overview(void);
void help_print_command(const struct subcommand *command);

#endif
