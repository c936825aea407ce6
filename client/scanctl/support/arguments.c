/* Not getopt_long: it takes abbreviations, which the next new option would break. */
#include "client/scanctl/support/arguments.h"

#include <stdio.h>
#include <string.h>

#include "client/scanctl/support/report.h"
#include "client/scanctl/support/synonyms.h"
#include "common/fold/types.h"
#include "common/util.h"

/* ---- Choices ---- */

static const char *op_name(uint32_t number)
{
    return op_numbered(number) ? op_numbered(number)->name : NULL;
}

static const char *engine_name(uint32_t engine)
{
    static const char *const names[] = {
        [SCAND_ENGINE_AUTO] = "auto", [SCAND_ENGINE_CPU] = "cpu", [SCAND_ENGINE_GPU] = "gpu"};
    return engine < COUNT_OF(names) ? names[engine] : NULL;
}

const struct choices type_choices = {scand_type_name, .first = SCAND_BOOL};
const struct choices op_choices = {op_name, .otherwise = ", or give your own with --op-file"};
const struct choices engine_choices = {engine_name, .first = SCAND_ENGINE_AUTO};

bool option_choose(const struct option_spec *option, const char *value, uint32_t *chosen)
{
    if (!value)
        return true;
    const struct choices *choices = option->choices;
    struct suggestion suggestion = {.typed = value};
    char list[256] = "";
    for (*chosen = choices->first; choices->name_of(*chosen); ++*chosen) {
        const char *name = choices->name_of(*chosen);
        if (strcmp(name, value) == 0)
            return true;
        consider_with_synonyms(&suggestion, name);
        snprintf(strchr(list, 0), sizeof list - strlen(list), " %s", name);
    }
    char guess[64] = "";
    if (suggestion.nearest)
        snprintf(guess, sizeof guess, " (did you mean %s?)", suggestion.nearest);
    report("%s cannot be '%s'%s; choose one of:%s%s", option->name, value, guess, list,
           choices->otherwise ? choices->otherwise : "");
    return false;
}

/* ---- Options ---- */

bool option_is_for(const struct option_spec *option, const char *command)
{
    return !option->only_for || strcmp(option->only_for, command) == 0;
}

static const char *undashed(const char *word)
{
    return word + strspn(word, "-");
}

static const struct option_spec *find_by_name(const struct option_spec *option, const char *word)
{
    size_t length = strcspn(word, "=");
    while (option->name &&
           (strncmp(undashed(option->name), word, length) != 0 || undashed(option->name)[length]))
        option++;
    return option->name ? option : NULL;
}

/* NULL if there is none such. Sets *value if one is attached, as in --op=max and -oFILE. */
static const struct option_spec *find_option(const struct option_spec *options, const char *word,
                                             const char **value)
{
    if (word[1] == '-') {
        *value = strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
        return find_by_name(options, word + 2);
    }
    if (find_by_name(options, word + 1)) /* -op=max lacks a dash, and does not ask for a file p=max */
        return NULL;
    *value = word[2] ? word + 2 : NULL;
    for (const struct option_spec *option = options; option->name; option++)
        if (option->letter == word[1])
            return option;
    return NULL;
}

static int refuse_option(const struct arguments *arguments, const char *word)
{
    char typed[128];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(undashed(word), "="), undashed(word));
    struct suggestion suggestion = {.typed = typed};
    for (const struct option_spec *option = arguments->options; option->name; option++)
        if (option_is_for(option, arguments->command))
            consider_with_synonyms(&suggestion, undashed(option->name));
    suggestion_consider(&suggestion, "help");
    if (suggestion.nearest)
        return complain(ARGUMENT_BAD, "%s has no option '%s'; did you mean --%s?", arguments->command, word,
                        suggestion.nearest);
    return complain(ARGUMENT_BAD, "%s has no option '%s'; see scanctl help %s", arguments->command, word,
                    arguments->command);
}

/* It is then no value: in -o $name --reverse, the shell has dropped an empty one. */
static bool is_long_option(const struct option_spec *options, const char *word)
{
    return strncmp(word, "--", 2) == 0 && find_by_name(options, word + 2);
}

static int take_option(struct arguments *arguments, const char *word, const char **value)
{
    const struct option_spec *option = find_option(arguments->options, word, value);
    if (!option)
        return refuse_option(arguments, word);
    if (!option_is_for(option, arguments->command))
        return complain(ARGUMENT_BAD, "%s is for %s, not %s", option->name, option->only_for,
                        arguments->command);
    if (!option->value && *value)
        return complain(ARGUMENT_BAD, "%s takes no value", option->name);
    if (!option->value)
        *value = option->name;
    else if (!*value && *arguments->next && !is_long_option(arguments->options, *arguments->next))
        *value = *arguments->next++;
    if (!*value || !**value)
        return complain(ARGUMENT_BAD, "%s needs a value: %s %s", word, option->name, option->value);
    int place = (int)(option - arguments->options);
    if (arguments->was_given[place] && !option->repeats)
        return complain(ARGUMENT_BAD, "%s is given twice; give it once", option->name);
    arguments->was_given[place] = true;
    return place;
}

int arguments_next(struct arguments *arguments, const char **value)
{
    while (*arguments->next) {
        const char *word = *value = *arguments->next++;
        if (arguments->only_operands || word[0] != '-' || !word[1])
            return ARGUMENT_OPERAND;
        if (strcmp(word, "--") != 0)
            return take_option(arguments, word, value);
        arguments->only_operands = true;
    }
    return ARGUMENTS_END;
}

int arguments_collect(const char *command, const struct option_spec *options, char **words,
                      const char *given[])
{
    struct arguments arguments = {command, options, .next = words};
    const char *value;
    int option;
    while ((option = arguments_next(&arguments, &value)) >= 0)
        given[option] = value;
    if (option == ARGUMENT_OPERAND)
        refuse_option(&arguments, value);
    return option == ARGUMENTS_END ? 0 : EXIT_USAGE;
}
