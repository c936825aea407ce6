/* getopt_long will not do: it takes abbreviations, which the next new option would break. */
#include "common/cli/arguments.h"

#include <stdio.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

/* ---- Choices ---- */

static const char *engine_name(uint32_t engine)
{
    static const char *const names[] = {
        [SCAND_ENGINE_AUTO] = "auto", [SCAND_ENGINE_CPU] = "cpu", [SCAND_ENGINE_GPU] = "gpu"};
    return engine < COUNT_OF(names) ? names[engine] : NULL;
}

const struct choices engine_choices = {engine_name, .first = SCAND_ENGINE_AUTO};

bool choices_find(const struct choices *choices, const char *name, uint32_t *number)
{
    for (*number = choices->first; choices->name_of(*number); ++*number)
        if (strcmp(choices->name_of(*number), name) == 0)
            return true;
    return false;
}

const char *choices_join(const struct choices *choices, const char *separator, char text[CHOICES_TEXT_MAX])
{
    *text = 0;
    for (uint32_t number = choices->first; choices->name_of(number); number++)
        snprintf(strchr(text, 0), CHOICES_TEXT_MAX - strlen(text), "%s%s", *text ? separator : "",
                 choices->name_of(number));
    return text;
}

/* ---- Options ---- */

#define refuse(err, ...) (error_set(err, SCAND_ERR_INVALID, __VA_ARGS__), ARGUMENT_BAD)

bool option_is_for(const struct option_spec *option, const char *command)
{
    return !option->only_for || strstr(option->only_for, command);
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

/* A long option is not taken as a value: in -o $name --reverse, the shell has dropped an empty one. */
static bool is_long_option(const struct option_spec *options, const char *word)
{
    return strncmp(word, "--", 2) == 0 && find_by_name(options, word + 2);
}

static int take_option(struct arguments *arguments, const char *word, const char **out, scand_error *err)
{
    const bool is_strict = !arguments->is_lenient;
    const char *value = NULL, *next = *arguments->next;
    const struct option_spec *option = find_option(arguments->options, word, &value);
    if (!option)
        return ARGUMENT_UNKNOWN;
    if (!option_is_for(option, arguments->command))
        return refuse(err, "%s is for %s, not %s", option->name, option->only_for, arguments->command);
    if (!option->value && value)
        return refuse(err, "%s takes no value", option->name);
    if (!option->value)
        value = option->name;
    else if (!value && next && !(is_strict && is_long_option(arguments->options, next)))
        value = *arguments->next++;
    if (!value || (is_strict && !*value))
        return refuse(err, "%s needs a value: %s %s", word, option->name, option->value);
    int index = (int)(option - arguments->options);
    if (is_strict && arguments->given[index] && !option->repeats)
        return refuse(err, "%s is given twice; give it once", option->name);
    *out = arguments->given[index] = value;
    return index;
}

int arguments_next(struct arguments *arguments, const char **value, scand_error *err)
{
    while (*arguments->next) {
        const char *word = *value = *arguments->next++;
        if (arguments->only_operands || word[0] != '-' || !word[1])
            return ARGUMENT_OPERAND;
        if (strcmp(word, "--") != 0)
            return take_option(arguments, word, value, err);
        arguments->only_operands = true;
    }
    return ARGUMENTS_END;
}

const char *arguments_suggest(const struct arguments *arguments, const char *word,
                              bool (*consider)(struct suggestion *, const char *))
{
    char typed[128];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(undashed(word), "="), undashed(word));
    struct suggestion suggestion = {.typed = typed};
    for (const struct option_spec *option = arguments->options; option->name; option++)
        if (option_is_for(option, arguments->command))
            consider(&suggestion, undashed(option->name));
    consider(&suggestion, "help");
    return suggestion.nearest;
}
