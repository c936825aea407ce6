/* scanctl op check: shows an operator's types, and what came of trying its laws. It needs no daemon. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/scanctl/array/number.h"
#include "client/scanctl/check/laws.h"
#include "client/scanctl/job/operator_file.h"
#include "client/scanctl/support/report.h"
#include "client/scanctl/support/subcommand.h"
#include "common/util.h"

static const struct {
    const char *name, *sides[2], *fault;
} laws[] = {
    [LAW_ASSOCIATIVE] = {"associativity",
                         {"combine(combine(a, b), c)", "combine(a, combine(b, c))"},
                         "combine does not associate, so results would depend on how the work is divided; "
                         "keep enough in the accumulator to join any two stretches"},
    [LAW_LEFT_IDENTITY] = {"left identity",
                           {"combine(identity(), a)"},
                           "identity() is not an identity: combine(identity(), a) must give a for every a"},
    [LAW_RIGHT_IDENTITY] = {"right identity",
                            {"combine(a, identity())"},
                            "identity() is not an identity: combine(a, identity()) must give a for every a"},
};

static void print_type(const char *role, const struct user_type *type)
{
    if (!*type->leaves->path) {
        printf("%-16s%s\n", role, scand_type_name(type->leaves->type));
        return;
    }
    printf("%-16sa struct of size %u and alignment %u\n", role, type->size, type->alignment);
    for (const struct user_leaf *leaf = type->leaves; leaf < type->leaves + type->leaf_count; leaf++)
        printf("%16sat %-4u%-5s%s\n", "", leaf->offset, scand_type_name(leaf->type), leaf->path);
}

/* As a C initialiser. */
static void print_record(const struct user_type *type, const struct traced_record *record)
{
    bool is_struct = *type->leaves->path;
    for (uint32_t i = 0; i < type->leaf_count; i++) {
        char text[NUMBER_TEXT_MAX + 1];
        *number_format(promoted_type(type->leaves[i].type), &record->leaves[i].scalar, text) = 0;
        if (is_struct)
            printf("%s.%s = ", i ? ", " : "{", type->leaves[i].path);
        fputs(text, stdout);
    }
    fputs(is_struct ? "}" : "", stdout);
}

static void print_identity(struct trace *trace)
{
    struct traced_record identity = {0};
    printf("%-16s", "identity");
    trace_run(trace, USER_IDENTITY, &identity, &identity, &identity);
    if (trace->op->has_identity)
        print_record(&trace->op->acc, &identity);
    puts(trace->op->has_identity ? "" : "none, so an exclusive scan or an empty segment needs --init");
}

static void print_counterexample(const struct user_op *op, enum law law, const struct law_trial *trial)
{
    for (uint32_t s = 0, at = 0; s < trial->stretch_count; at += trial->lengths[s++]) {
        printf("    %c = ", 'a' + s);
        print_record(&op->acc, &trial->stretches[s]);
        bool is_the_input =
            trial->lengths[s] == 1 && op->in.leaf_count == op->acc.leaf_count && !op->load_takes_index;
        for (uint32_t i = 0; is_the_input && i < op->in.leaf_count; i++)
            is_the_input = trial->inputs[at].leaves[i].scalar.u64 == trial->stretches[s].leaves[i].scalar.u64;
        for (uint32_t i = 0; !is_the_input && i < trial->lengths[s]; i++) {
            fputs(i ? ", " : trial->lengths[s] > 1 ? ", from the inputs " : ", from the input ", stdout);
            print_record(&op->in, &trial->inputs[at + i]);
        }
        if (op->load_takes_index)
            printf(" at index %" PRId64, trial->first_index + at);
        putchar('\n');
    }
    for (int side = 0; side < 2 && laws[law].sides[side]; side++) {
        printf("    %s = ", laws[law].sides[side]);
        print_record(&op->acc, &trial->sides[side]);
        putchar('\n');
    }
}

/* Returns whether it held. */
static bool try_law(struct trace *trace, enum law law)
{
    struct law_result result;
    laws_try(trace, law, &result);
    printf("%-16s", laws[law].name);
    if (result.is_broken) {
        puts("fails:");
        print_counterexample(trace->op, law, &result.trial);
        return false;
    }
    printf("held in %u trials", result.trials);
    if (result.rounded)
        printf(", but for rounding in %u", result.rounded);
    if (result.overflowed)
        printf("%s overflow in %u", result.rounded ? " and" : ", but for", result.overflowed);
    putchar('\n');
    return true;
}

static int check(const struct operator_file *file)
{
    struct trace trace;
    if (!trace_open(&trace, file->op))
        return complain(EXIT_FAILED, "%s: out of memory", file->name);
    print_type("input", &file->op->in);
    print_type("accumulator", &file->op->acc);
    print_type("output", &file->op->out);
    if (file->op->has_keep)
        printf("%-16s%s\n", "keep", "defined, so it can select");
    if (file->op->has_combine)
        print_identity(&trace);
    else
        printf("%-16s%s\n", "combine", "none, so it cannot scan or reduce, and has no laws to try");
    const char *fault = NULL;
    size_t law_count = !file->op->has_combine ? 0 : file->op->has_identity ? COUNT_OF(laws) : 1;
    for (enum law law = 0; !fault && law < law_count; law++)
        fault = try_law(&trace, law) ? NULL : laws[law].fault;
    trace_close(&trace);
    if (flush_output() != 0)
        return EXIT_FAILED;
    return fault ? complain(EXIT_FAILED, "%s: %s", file->name, fault) : 0;
}

static const struct option_spec op_option_specs[] = {{.name = NULL}};

static int scanctl_op(struct arguments *arguments)
{
    char **words = arguments->next;
    if (!words[0] || strcmp(words[0], "check") != 0)
        return complain(EXIT_USAGE, "op has one command: scanctl op check FILE");
    bool only_files = words[1] && strcmp(words[1], "--") == 0;
    char **paths = words + 1 + only_files;
    if (!paths[0] || paths[1] || (!only_files && paths[0][0] == '-' && paths[0][1]))
        return complain(EXIT_USAGE, "op check takes one operator's file, and no options");
    struct operator_file file;
    int status = operator_file_open(&file, paths[0]);
    if (status == 0)
        status = check(&file);
    operator_file_close(&file);
    return status;
}

const struct subcommand op_command = {
    .name = "op",
    .run = scanctl_op,
    .options = op_option_specs,
    .usage = "check FILE",
    .summary = "check your own operator",
    .about =
        "Shows the types of your own operator, or what is wrong with it, and tries its associativity and "
        "its identity on random values. It needs no daemon.\n",
    .examples = "scanctl op check moving_average.c\n"
                "echo 'int combine(int a, int b) { return a | b; }' | scanctl op check -\n"};
