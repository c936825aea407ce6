/* What the command line says about how to read a file. */
#ifndef SCANCTL_TEXT_OPTIONS_H
#define SCANCTL_TEXT_OPTIONS_H

#include "client/scanctl/array/array.h"

enum {
    CHOSEN_COLUMNS_MAX = ELEMENT_MAX_SIZE /* the fields of the largest record */,
    KEY_COLUMNS_MAX = 16,
    MISSING_MARKS_MAX = 16
};

/* For keys of text, in a column or in a file of their own. */
struct key_spelling {
    bool ignores_case, is_verbatim;
};

/* All zeros: the text settles everything. */
struct table_options {
    const char *columns[CHOSEN_COLUMNS_MAX], *keys[KEY_COLUMNS_MAX]; /* names or numbers, as typed */
    uint32_t column_count, key_count, missing_count;
    const char *missing[MISSING_MARKS_MAX + 1]; /* more marks of a missing value, up to a NULL */
    bool has_separator, has_header, has_footer;
    char separator; /* as in struct cells */
    char decimal;
    bool is_ragged;              /* rows may differ in width after the chosen columns */
    bool moves_whole_rows;       /* the chosen columns are only those that an operator tests */
    const char *encoding, *unit; /* or NULL */
    uint64_t header;             /* its line; 0: there is none */
    uint64_t header_end;         /* the last line that belongs to it */
    uint64_t footer;             /* how many rows at the end are no data */

    const char *appended[CHOSEN_COLUMNS_MAX]; /* the names of new columns */
    uint32_t appended_count;
    enum fill_from { FILL_FROM_BELOW = -1, FILL_NOT, FILL_FROM_ABOVE } fills;
};

/* Whether the result is the table itself, with new columns or with its gaps filled. */
static inline bool table_is_rewritten(const struct table_options *options)
{
    return options->appended_count || options->fills;
}

/* The state of a trial read, which tests an option before an error message suggests it. */
struct retry_state {
    unsigned depth;
    bool has_advice; /* it failed, but with an error that suggests an option */
};

struct text_options {
    const struct element *element; /* NULL: i64 if all are integers, otherwise f64 */
    bool empty_is_nan;             /* missing values are skipped; otherwise they are errors */
    enum file_format format;       /* FORMAT_BY_NAME: as the file's name says */
    bool takes_truths;             /* it is a mask: TRUE and FALSE are numbers, as they always are for bool */
    bool operator_takes_nan;       /* for a missing value, unless the field is an integer */
    bool
        is_moved; /* nothing is computed from the elements, so they may be any records, and must not change */
    bool stays_text;            /* and they are written as text, so each cell's text is what moves */
    bool needs_no_axis;         /* so nobody has said that a table has several columns */
    bool keeps_integers;        /* one that the element would round is an error */
    const char *other_encoding; /* or NULL: that of the text, if it is not UTF-8 */

    /* For advice in messages. */
    const char *type_option; /* the option that sets `element` for this file, or NULL */
    const char *type_advice; /* or what to say of a number that does not fit it, or NULL */
    bool can_skip_missing;   /* with --skip-nan */

    const struct table_options *table;   /* NULL for a file that they do not apply to */
    const struct table_options *implied; /* or NULL: what holds for such a file */

    struct key_spelling spelling;
    struct retry_state *retry; /* or NULL */

    struct wanted_keys {
        bool are_text; /* the cells are text keys; the other members describe the input that they cut */
        bool is_vector, may_have_header;
        uint64_t count;
        uint64_t line_length; /* unless it is a vector, so many keys will do too */
    } keys;
};

#define MASK_RULE "a mask holds true and false, or numbers such as 1 and 0"

/* Whether a cell may hold anything, or nothing. */
static inline bool text_takes_any_cell(const struct text_options *options)
{
    return options->stays_text && !options->element;
}

/* Whether the element is an operator's, and so neither the file's nor the user's to choose. */
static inline bool text_is_for_operator(const struct text_options *options)
{
    return options->element && !options->type_option;
}

#endif
