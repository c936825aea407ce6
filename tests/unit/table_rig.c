#include "tests/unit/table_rig.h"

#include <stdlib.h>

#include "client/scanctl/io/input.h"
#include "client/scanctl/job/commands.h"
#include "client/scanctl/job/job_options.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

static void parse_options(char *text, struct job_options *options)
{
    char *words[32] = {0};
    for (size_t i = 0; (words[i] = strtok(i ? NULL : text, " ")); i++)
        continue;
    for (char **word = words; *word; word++)
        for (char *at = *word; (at = strchr(at, '_'));)
            *at = ' ';
    REQUIRE(job_options_parse(&(struct arguments){"scan", job_option_specs, .next = words}, options) == 0);
}

static int read_poisoned(struct input *input, struct ndarray *array, scand_error *err)
{
    size_t size = layout_size(&input->layout);
    *array = (struct ndarray){input->layout, memset(malloc(size + 1), 0xa5, size + 1)};
    int status = input_read(input, array->data, err);
    CHECK(((unsigned char *)array->data)[size] == 0xa5, "it wrote past the end");
    return status;
}

static void write_rows(FILE *out, const struct ndarray *values, const struct ndarray *keys,
                       const bool *missing_mask)
{
    fprintf(out, "%s:\n", scand_type_name(values->layout.element->type));
    CHECK(text_write(out, values, keys->data ? keys : NULL, 0, layout_count(&values->layout)),
          "cannot write");
    for (uint64_t i = 0; missing_mask && i < layout_count(&values->layout); i++)
        if (missing_mask[i])
            fprintf(out, "gap@%" PRIu64 "\n", i);
}

char *table_read_back(const char *bytes, size_t size, const char *options)
{
    struct job_options job;
    char *words = strdup(options), *text;
    parse_options(words, &job);
    struct text_options how = {.element = element_of_type(job.types.in),
                               .empty_is_nan = job.flags & SCAND_SKIP_NAN,
                               .type_option = "--type",
                               .can_skip_missing = true,
                               .table = &job.table,
                               .spelling = job.spelling};
    struct input input, key_column = {0};
    struct ndarray values = {0}, keys = {0};
    scand_error err;
    int status = input_open(&input, command_write_file("table", bytes, size), &how, &err);
    if (status == 0 && job.table.key_count)
        input_open_key_column(&key_column, &input, false);
    input.runs_along_rows = job.axis == 1;
    if (status == 0)
        status = read_poisoned(&input, &values, &err);
    if (status == 0 && job.table.key_count)
        status = read_poisoned(&key_column, &keys, &err);
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (status == 0)
        write_rows(out, &values, &keys, input.missing_mask);
    else
        fprintf(out, "refused: %s%s\n", err.message, input.table.message_tail);
    fclose(out);
    text[length - 1] = 0;
    for (char *at = text; (at = strchr(at, '\n'));)
        *at = ' ';
    input_close(&key_column);
    input_close(&input);
    free(values.data);
    free(keys.data);
    free(words);
    return text;
}

void table_check_cases(const struct table_case *cases, size_t count)
{
    for (const struct table_case *c = cases; c < cases + count; c++) {
        char *got = table_read_back(c->text, strlen(c->text), c->options);
        CHECK(strchr("!~", *c->want)
                  ? strncmp(got, "refused", 7) == 0 && !strstr(got, c->want + 1) == (*c->want == '~')
                  : strcmp(got, c->want) == 0,
              "\"%s\" with \"%s\"\n  gave   %s\n  wanted %s", c->text, c->options, got, c->want);
        free(got);
    }
}
