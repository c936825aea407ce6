/* The command line's options for a table of text. */
#ifndef SCANCTL_TABLE_OPTIONS_H
#define SCANCTL_TABLE_OPTIONS_H

#include "common/fold/types.h"

enum { CHOSEN_COLUMNS_MAX = ELEMENT_MAX_SIZE /* the fields of the largest record */, MISSING_MARKS_MAX = 16 };

/* For keys of text, in a column or in a file of their own. */
struct key_spelling {
    bool ignores_case, is_verbatim;
};

/* All zeros: the text settles everything. */
struct table_options {
    const char *columns[CHOSEN_COLUMNS_MAX], *key_column; /* names or numbers, as they were typed */
    uint32_t column_count;
    const char *missing[MISSING_MARKS_MAX + 1]; /* more marks of a missing value, up to a NULL */
    bool has_separator, has_header, has_footer;
    char separator; /* as in struct cells */
    char decimal;
    bool is_ragged;              /* rows may differ in width after the chosen columns */
    const char *encoding, *unit; /* or NULL */
    uint64_t header;             /* its line; 0: there is none */
    uint64_t header_end;         /* the last line that belongs to it */
    uint64_t footer;             /* how many rows at the end are no data */
};

/* Each takes an option's value, which is not empty. They return 0, or EXIT_USAGE once they have said why. */
int table_options_add_column(struct table_options *options, const char *value);
int table_options_add_missing(struct table_options *options, const char *value);
int table_options_set_key_column(struct table_options *options, const char *value);
int table_options_set_separator(struct table_options *options, const char *value);
int table_options_set_decimal(struct table_options *options, const char *value);
int table_options_set_header(struct table_options *options, const char *value);
int table_options_set_footer(struct table_options *options, const char *value);
int table_options_set_unit(struct table_options *options, const char *value);
int table_options_set_encoding(struct table_options *options, const char *value);
int table_options_set_ragged(struct table_options *options, const char *value);

#endif
