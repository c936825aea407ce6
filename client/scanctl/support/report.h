/* What scanctl says on standard error, and the statuses it exits with. */
#ifndef SCANCTL_REPORT_H
#define SCANCTL_REPORT_H

#include "common/error.h"

enum { EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_NO_DAEMON = 3 };

/* Prints one line. Whatever is not printable UTF-8 is spelt \xNN, so arguments may hold anyone's text. */
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* report as an expression whose value is the exit status. */
#define complain(status, ...) (report(__VA_ARGS__), (status))

/* Describes errno as a failure to read, and returns the code. */
static inline int cannot_read(scand_error *err)
{
    return fail(err, SCAND_ERR_SYSTEM, "cannot read: %m");
}

/* Returns the exit status: whether all that was printed on standard output could be written. */
int flush_output(void);

#endif
