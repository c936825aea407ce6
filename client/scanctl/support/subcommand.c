#include "client/scanctl/support/subcommand.h"

#include <stdio.h>

#include "client/scanctl/support/report.h"

static int refuse_option(const struct arguments *arguments, const char *word)
{
    const char *command = arguments->command,
               *nearest = arguments_suggest(arguments, word, consider_with_synonyms);
    if (nearest)
        return complain(ARGUMENT_BAD, "%s has no option '%s'; did you mean --%s?", command, word, nearest);
    return complain(ARGUMENT_BAD, "%s has no option '%s'; see scanctl help %s", command, word, command);
}

int subcommand_next_argument(struct arguments *arguments, const char **value)
{
    scand_error err;
    int option = arguments_next(arguments, value, &err);
    if (option == ARGUMENT_BAD)
        report("%s", err.message);
    return option == ARGUMENT_UNKNOWN ? refuse_option(arguments, *value) : option;
}

bool subcommand_parse(struct arguments *arguments)
{
    const char *value;
    int option;
    while ((option = subcommand_next_argument(arguments, &value)) >= 0)
        continue;
    if (option == ARGUMENT_OPERAND)
        refuse_option(arguments, value);
    return option == ARGUMENTS_END;
}

bool subcommand_choose(const struct arguments *arguments, int option, uint32_t *chosen)
{
    const struct choices *choices = arguments->options[option].choices;
    const char *value = arguments->given[option];
    if (!value || choices_find(choices, value, chosen))
        return true;
    struct suggestion suggestion = {.typed = value};
    for (uint32_t number = choices->first; choices->name_of(number); number++)
        consider_with_synonyms(&suggestion, choices->name_of(number));
    char guess[64] = "", list[CHOICES_TEXT_MAX];
    if (suggestion.nearest)
        snprintf(guess, sizeof guess, " (did you mean %s?)", suggestion.nearest);
    return complain(false, "%s cannot be '%s'%s; choose one of: %s%s", arguments->options[option].name, value,
                    guess, choices_join(choices, " ", list), choices->otherwise ? choices->otherwise : "");
}
