/* Shell commands for tests. They run in the test's folder, with the build's programs first on PATH, no
 * SCAND_SOCKET, and XDG_RUNTIME_DIR and TMPDIR naming the empty folders "run" and "tmp" there. */
#ifndef SCAND_TEST_COMMAND_H
#define SCAND_TEST_COMMAND_H

#include <stdbool.h>
#include <stddef.h>

struct command {
    int status; /* as the shell gives it */
    char out[1 << 14], err[1 << 14];
};

/* The result is good until the next call. */
const struct command *command_run(const char *script);

/* Checks that the script succeeds silently and prints `want`, in which a space stands for a line's end too.
 */
#define CHECK_PRINTS(script, want) command_check_prints(__FILE__, __LINE__, script, want)

/* Checks that it exits with `status`, printing only one line, on standard error, that holds `words`. */
#define CHECK_REFUSES(script, status, words) command_check_refuses(__FILE__, __LINE__, script, status, words)

/* Part of a script: waits until the condition holds, and exits with 9 if it never does. */
#define AWAIT(condition) "n=0; until " condition "; do [ $((n += 1)) -lt 3000 ] || exit 9; sleep 0.01; done; "

/* Part of a script: `below PID` lists a process and its descendants. Their threads may end meanwhile. */
#define BELOW \
    "below() { echo $1; for p in $(cat /proc/$1/task/*/children); do below $p; done; } 2>/dev/null; "

/* Writes a file in the test's folder and returns its path, which is good until the next call. */
const char *command_write_file(const char *name, const void *bytes, size_t size);

/* Reads up to `size` bytes of a file in the test's folder, and returns how many there were. */
size_t command_read_file(const char *name, void *bytes, size_t size);

void command_check_prints(const char *file, int line, const char *script, const char *want);
void command_check_refuses(const char *file, int line, const char *script, int status, const char *words);

#endif
