/* scanctl's commands. Each takes the arguments after its name, up to a NULL, and returns the exit status. */
#ifndef SCANCTL_COMMANDS_H
#define SCANCTL_COMMANDS_H

#include "client/scanctl/support/arguments.h"

int scanctl_scan(char **arguments);
int scanctl_reduce(char **arguments);
int scanctl_op(char **arguments);
int scanctl_run(char **arguments);
int scanctl_status(char **arguments);
int scanctl_bench(char **arguments);
int scanctl_doctor(char **arguments);

extern const struct option_spec job_option_specs[], op_option_specs[], run_option_specs[],
    status_option_specs[], bench_option_specs[], doctor_option_specs[];

#define SOCKET_HELP "the daemon (default: $SCAND_SOCKET, the user's, or the system's)"
#define SOCKET_OR_PRIVATE_HELP \
    "the daemon (default: $SCAND_SOCKET, the user's, the system's, or a private one)"

struct subcommand {
    const char *name;
    int (*run)(char **arguments);
    const struct option_spec *options;
    const char *usage;   /* what follows the name */
    const char *summary; /* for the list of commands */
    const char *about;   /* lines, each wrapped when it is printed */
    const char *examples;
};

/* Up to one that has no name. */
extern const struct subcommand subcommands[];

#endif
