/* A command's arguments. Its one table of options drives the parsing, the suggestions and the help, which in
 * turn drives the shell's completion. */
#ifndef SCANCTL_ARGUMENTS_H
#define SCANCTL_ARGUMENTS_H

#include <stdbool.h>
#include <stdint.h>

/* The names that a value may be, which are numbered from `first` until name_of gives NULL. */
struct choices {
    const char *(*name_of)(uint32_t number);
    uint32_t first;
    const char *otherwise; /* optional: ends the complaint about any other name */
};

extern const struct choices type_choices, op_choices, engine_choices;

/* A table of these ends with one that has no name. */
struct option_spec {
    const char *name;  /* such as "--output" */
    const char *value; /* as the help calls it; NULL if there is none. FILE, PATH and a|b get completed */
    const char *help;  /* wrapped when it is printed */
    const struct choices *choices;
    const char *only_for; /* the one command that takes it, if several share the table */
    const char *heading;  /* starts a new group in the help */
    char letter;          /* its short form */
    bool repeats;         /* it may be given more than once */
};

bool option_is_for(const struct option_spec *option, const char *command);

enum { OPTIONS_MAX = 64 /* in one table */ };

struct arguments {
    const char *command;
    const struct option_spec *options;
    char **next; /* up to a NULL */
    bool only_operands;
    bool was_given[OPTIONS_MAX];
};

enum { ARGUMENT_OPERAND = -1, ARGUMENT_BAD = -2, ARGUMENTS_END = -3 };

/* Returns the next option's place in the table, or one of the above; ARGUMENT_BAD once the reason is on
 * standard error. Sets *value to the option's value, to its name if it takes none, or to the operand. */
int arguments_next(struct arguments *arguments, const char **value);

/* For a command without operands: stores each option's value at its place in `given`. Returns 0, or
 * EXIT_USAGE once the reason is on standard error. */
int arguments_collect(const char *command, const struct option_spec *options, char **words,
                      const char *given[]);

/* Stores the number of the choice that `value` names, or says on standard error why there is none. A NULL
 * value leaves *chosen as it is. */
bool option_choose(const struct option_spec *option, const char *value, uint32_t *chosen);

#endif
