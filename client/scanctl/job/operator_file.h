/* A user's operator, read from its file and checked by the same parser as the daemon's, so that its errors
 * and its types are known before there is a daemon. */
#ifndef SCANCTL_OPERATOR_FILE_H
#define SCANCTL_OPERATOR_FILE_H

#include "client/scanctl/array/array.h"
#include "common/operator/operator.h"

struct operator_file {
    const char *name; /* for messages */
    char *source;     /* in UTF-8 */
    size_t size;
    struct user_op *op;
    struct element *elements[USER_ROLES];
};

/* "-" is standard input. Returns 0, or an exit status once it has said why. Close it either way. */
int operator_file_open(struct operator_file *file, const char *path);

/* One of all zeros is ignored. */
void operator_file_close(struct operator_file *file);

#endif
