/* Reads a table as scanctl would, and writes it out again cleanly. */
#ifndef SCAND_TEST_TABLE_RIG_H
#define SCAND_TEST_TABLE_RIG_H

#include <stddef.h>

/* `options` are scanctl's, with spaces between them; in them _ stands for a space. Returns the type's name,
 * a colon, and each row after a space, with its key if it has one, and then gap@INDEX for each gap among
 * integers; or else "refused: " and why. The caller frees it. */
char *table_read_back(const char *bytes, size_t size, const char *options);

#endif
