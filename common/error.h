/* The one way to report a failure: write the message where the cause is known, and return the code. */
#ifndef SCAND_ERROR_H
#define SCAND_ERROR_H

#include "scand.h"

/* Fills `err`, which may be NULL. The format may use %m; errno is preserved. */
void error_set(scand_error *err, int code, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* error_set as an expression whose value is `code`; a macro, so that analysers see that value. */
#define fail(err, code, ...) (error_set(err, code, __VA_ARGS__), (code))

#endif
