/* The command-line parser of scand and scanctl. It is no part of libscand, and prints nothing. */
#ifndef SCAND_ARGUMENTS_H
#define SCAND_ARGUMENTS_H

#include "common/cli/suggest.h"
#include "scand.h"

/* The names that a value may have. They are numbered from `first` until name_of gives NULL. */
struct choices {
    const char *(*name_of)(uint32_t number);
    uint32_t first;
    const char *otherwise; /* optional: ends the message about any other name */
};

extern const struct choices engine_choices;

/* Stores the number of that name. False if it is none of them. */
bool choices_find(const struct choices *choices, const char *name, uint32_t *number);

enum { CHOICES_TEXT_MAX = 256 };

/* Returns `text`, holding all the names with the separator between them. */
const char *choices_join(const struct choices *choices, const char *separator, char text[CHOICES_TEXT_MAX]);

/* A table of these ends with one that has no name. */
struct option_spec {
    const char *name;  /* such as "--output" */
    const char *value; /* as the help calls it; NULL if there is none. FILE, PATH and a|b get completed */
    const char *help;  /* wrapped when it is printed */
    const struct choices *choices;
    const char *only_for; /* if commands share the table, those that take it, as in "scan and reduce" */
    const char *heading;  /* starts a new group in the help */
    char letter;          /* its short form */
    bool repeats;         /* it may be given more than once */
};

bool option_is_for(const struct option_spec *option, const char *command);

enum { OPTIONS_MAX = 64 /* in one table */ };

struct arguments {
    const char *command;
    const struct option_spec *options;
    char **next;     /* up to a NULL */
    bool is_lenient; /* as in getopt: any option may repeat, and any word is a value, even an empty one */

    bool only_operands;             /* after -- */
    const char *given[OPTIONS_MAX]; /* the last value of each option so far, or NULL */
};

enum { ARGUMENT_OPERAND = -1, ARGUMENT_UNKNOWN = -2, ARGUMENT_BAD = -3, ARGUMENTS_END = -4 };

/* Returns the next option's index in the table, or one of the above; only ARGUMENT_BAD fills `err`. Sets
 * *value to the option's value, to its name if it takes none, or to the word that is an operand or is
 * unknown. */
int arguments_next(struct arguments *arguments, const char **value, scand_error *err);

/* The name, without its dashes, of the option that an unknown word is nearest to, or NULL. `consider` is
 * suggestion_consider, or a function like it. */
const char *arguments_suggest(const struct arguments *arguments, const char *word,
                              bool (*consider)(struct suggestion *, const char *));

#endif
