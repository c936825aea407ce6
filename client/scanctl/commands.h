/* scanctl's commands. Each takes the arguments after its name, up to a NULL, and returns the exit status. */
#ifndef SCANCTL_COMMANDS_H
#define SCANCTL_COMMANDS_H

int scanctl_scan(char **arguments);
int scanctl_reduce(char **arguments);
int scanctl_op(char **arguments);
int scanctl_run(char **arguments);
int scanctl_status(char **arguments);
int scanctl_doctor(char **arguments);

#endif
