/* Keeps host buffers' memfds, since only its descriptor can show the same pages to another daemon. A program
 * may have more buffers than descriptors, and needs some itself. So past a quarter of its limit they go to
 * vaults: sleeping threads, each with a table of descriptors to itself. Any thread. */
#ifndef SCAND_VAULT_H
#define SCAND_VAULT_H

#include <stdbool.h>

/* Zeros are none. */
struct kept_file {
    bool is_kept;
    int fd;
    struct vault *vault; /* whose table that is in; NULL for the program's */
};

/* Takes `fd`. It is not kept if a vault is needed and cannot be had. */
struct kept_file vault_keep(int fd);

/* Returns a new descriptor in the program's table, or -1. */
int vault_reopen(const struct kept_file *file);

void vault_drop(const struct kept_file *file);

#endif
