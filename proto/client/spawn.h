/* Running scanctl from inside somebody else's program, which must not notice. Any thread. */
#ifndef SCAND_SPAWN_H
#define SCAND_SPAWN_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* The nearest bin/scanctl above the file that holds this code, or else a name to look for on PATH. */
void find_scanctl(char path[PATH_MAX]);

/* Starts a program in a new session, with every signal blocked and `input` as its standard input. If `child`
 * is NULL it is no child of this process, which gets no SIGCHLD. Returns 0 or an errno. */
int spawn_session(const char *program, const char *const *arguments, int input, bool shares_stderr,
                  pid_t *child);

#endif
