#include "tests/unit/operator_rig.h"

#include <stdarg.h>
#include <stdio.h>

enum { POISON = 0xa5, STRIDE = USER_OP_MAX_SIZE + 3 }; /* records lie unaligned, with poison between them */

typedef unsigned char records[LANES][STRIDE];

/* One function of one operator, its arguments, and what it should give. */
struct trial {
    const char *file;
    const struct user_op *op;
    enum user_function function;
    enum user_role parameter, result;
    uint32_t count;
    records first, second, want, got;
    _Alignas(ROW_ALIGNMENT) int64_t indices[LANES];
};

void rig_append(char **text, const char *format, ...)
{
    char *tail;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&tail, format, arguments);
    va_end(arguments);
    REQUIRE(length >= 0);
    size_t used = *text ? strlen(*text) : 0;
    char *longer = realloc(*text, used + (size_t)length + 1);
    REQUIRE(longer);
    memcpy(longer + used, tail, (size_t)length + 1);
    *text = longer;
    free(tail);
}

struct user_op *rig_parse(const char *file)
{
    scand_error err;
    struct user_op *op = NULL;
    if (!CHECK(user_op_create("op.c", file, strlen(file), &op, &err) == 0, "%s", err.message)) {
        fprintf(stderr, "%.20000s\n", file);
        test_abandon();
    }
    return op;
}

static void *poisoned(size_t size)
{
    void *bytes = aligned_alloc(ROW_ALIGNMENT, size);
    REQUIRE(bytes);
    return memset(bytes, POISON, size);
}

void rig_run_one(const struct user_op *op, enum user_function function, void *result, const void *first,
                 const void *second)
{
    scand_error err;
    struct evaluator *evaluator;
    REQUIRE_OK(evaluator_create(op, EVALUATOR_PORTABLE, &evaluator, &err), err);
    void *scratch = poisoned(evaluator_scratch_size(evaluator));
    evaluator_run_one(evaluator, function, result, first, second, scratch);
    free(scratch);
    evaluator_destroy(evaluator);
}

/* ---- Comparing ---- */

static const void *second_argument(const struct trial *trial, uint32_t lane)
{
    return trial->function == USER_COMBINE ? trial->second[lane]
           : trial->function == USER_LOAD  ? (const void *)&trial->indices[lane]
                                           : NULL;
}

static void run_compiled(struct trial *trial, const struct compiled_operator *compiled, records results)
{
    compiled_function *functions[] = {compiled->combine, compiled->identity, compiled->load, compiled->store};
    for (uint32_t lane = 0; lane < trial->count; lane++)
        functions[trial->function](results[lane],
                                   trial->function == USER_IDENTITY ? NULL : trial->first[lane],
                                   second_argument(trial, lane));
}

static void fill_records(const struct user_type *type, records all)
{
    memset(all, POISON, sizeof(records));
    for (uint32_t lane = 0; lane < LANES; lane++)
        for (uint32_t i = 0; i < type->leaf_count; i++)
            random_scalar(type->leaves[i].type, all[lane] + type->leaves[i].offset);
}

/* C needs a true bool to be 1. We do not. */
static void vary_truths(const struct user_type *type, records all)
{
    for (uint32_t lane = 0; lane < LANES; lane++)
        for (uint32_t i = 0; i < type->leaf_count; i++)
            if (type->leaves[i].type == SCAND_BOOL)
                all[lane][type->leaves[i].offset] *= 1 + test_random_below(255);
}

/* Leaves must agree, padding must be zero, and nothing else may be written. Poisons the results again. */
static bool check_results(struct trial *trial, const char *who)
{
    static records expected;
    const struct user_type *type = user_op_type(trial->op, trial->result);
    memset(expected, POISON, sizeof expected);
    for (uint32_t lane = 0; lane < trial->count; lane++) {
        memset(expected[lane], 0, type->size);
        for (const struct user_leaf *leaf = type->leaves; leaf < type->leaves + type->leaf_count; leaf++) {
            const unsigned char *got = trial->got[lane] + leaf->offset,
                                *want = trial->want[lane] + leaf->offset;
            memcpy(expected[lane] + leaf->offset, scalars_agree(leaf->type, got, want) ? got : want,
                   scand_type_size(leaf->type));
        }
    }
    size_t at = 0;
    const unsigned char *got = (unsigned char *)trial->got, *want = (unsigned char *)expected;
    bool is_same = memcmp(got, want, sizeof expected) == 0;
    while (!is_same && got[at] == want[at])
        at++;
    if (!CHECK(is_same, "%s, function %d: byte %zu of lane %zu is %#x, not %#x", who, trial->function,
               at % STRIDE, at / STRIDE, got[at], want[at]))
        fprintf(stderr, "%s\n", trial->file);
    memset(trial->got, POISON, sizeof trial->got);
    return is_same;
}

static bool check_evaluator(struct trial *trial, enum evaluator_isa isa)
{
    scand_error err;
    struct evaluator *evaluator;
    REQUIRE_OK(evaluator_create(trial->op, isa, &evaluator, &err), err);
    void *scratch = poisoned(evaluator_scratch_size(evaluator));
    void *first = poisoned(evaluator_row_size(evaluator, trial->parameter));
    void *second = poisoned(evaluator_row_size(evaluator, trial->parameter));
    void *result = poisoned(evaluator_row_size(evaluator, trial->result));

    evaluator_gather(evaluator, trial->parameter, first, trial->first, STRIDE, trial->count);
    evaluator_gather(evaluator, trial->parameter, second, trial->second, STRIDE, trial->count);
    evaluator_run(evaluator, trial->function, result, first,
                  trial->function == USER_LOAD ? trial->indices : second, trial->count, scratch);
    evaluator_scatter(evaluator, trial->result, result, trial->got, STRIDE, trial->count);
    bool is_right = check_results(trial, isa == EVALUATOR_PORTABLE ? "portable lanes" : "vector lanes");
    if (is_right && isa == EVALUATOR_PORTABLE) {
        for (uint32_t lane = 0; lane < trial->count; lane++)
            evaluator_run_one(evaluator, trial->function, trial->got[lane], trial->first[lane],
                              second_argument(trial, lane), scratch);
        is_right = check_results(trial, "single values");
    }
    free(scratch);
    free(first);
    free(second);
    free(result);
    evaluator_destroy(evaluator);
    return is_right;
}

static bool check_function(struct trial *trial, const struct compiled_operator *reference,
                           const struct compiled_operator *emitted)
{
    trial->parameter = trial->function == USER_LOAD ? USER_IN : USER_ACC;
    trial->result = trial->function == USER_STORE ? USER_OUT : USER_ACC;
    trial->count = test_random_below(2) ? LANES : 1 + (uint32_t)test_random_below(LANES);
    const struct user_type *parameter = user_op_type(trial->op, trial->parameter);
    fill_records(parameter, trial->first);
    fill_records(parameter, trial->second);
    for (uint32_t lane = 0; lane < LANES; lane++)
        random_scalar(SCAND_I64, &trial->indices[lane]);
    run_compiled(trial, reference, trial->want);
    vary_truths(parameter, trial->first);
    vary_truths(parameter, trial->second);

    memset(trial->got, POISON, sizeof trial->got);
    run_compiled(trial, emitted, trial->got);
    return check_results(trial, "emitted text") && check_evaluator(trial, EVALUATOR_PORTABLE) &&
           check_evaluator(trial, EVALUATOR_AVX2) && check_evaluator(trial, EVALUATOR_AVX512);
}

/* Has the C compiler confirm all that the operator says of its types. */
static char *with_layout_assertions(const char *reference, const struct user_op *op)
{
    static const char *const names[] = {"in_t", "acc_t", "out_t"};
    char *text = NULL;
    rig_append(&text, "%s\n", reference);
    for (enum user_role role = 0; role < USER_ROLES; role++) {
        const struct user_type *type = user_op_type(op, role);
        for (const struct user_leaf *leaf = type->leaves; leaf < type->leaves + type->leaf_count; leaf++)
            if (*leaf->path)
                rig_append(&text,
                           "_Static_assert(__builtin_offsetof(%s, %s) == %u && sizeof(((%s *)0)->%s) == %zu, "
                           "\"\");\n",
                           names[role], leaf->path, leaf->offset, names[role], leaf->path,
                           scand_type_size(leaf->type));
    }
    return text;
}

static void check_operator(const char *file, const struct user_op *op,
                           const struct compiled_operator *reference, const struct compiled_operator *emitted)
{
    static struct trial trial;
    for (enum user_role role = 0; role < USER_ROLES; role++) {
        const struct user_type *type = user_op_type(op, role);
        REQUIRE(type->size == reference->sizes[role] && type->alignment == reference->alignments[role]);
        REQUIRE(type->size == emitted->sizes[role] && type->alignment == emitted->alignments[role]);
    }
    trial.file = file;
    trial.op = op;
    for (trial.function = 0; trial.function < USER_KEEP; trial.function++)
        for (int round = 0; round < (trial.function == USER_COMBINE ? 4 : 1); round++)
            REQUIRE(check_function(&trial, reference, emitted));
}

void rig_compare(char *const *files, char *const *references, size_t count, const char *emitted_flags)
{
    struct user_op *ops[count];
    char *texts[count], *asserted[count], *flags = NULL;
    for (size_t i = 0; i < count; i++) {
        ops[i] = rig_parse(files[i]);
        texts[i] = ops[i]->text;
        asserted[i] = with_layout_assertions(references[i], ops[i]);
    }
    rig_append(&flags, "-std=c11 -Wall -Wextra -Wpedantic -Werror -ffp-contract=off %s", emitted_flags);
    const struct compiled_operator *originals = compile_operators(asserted, count, NULL);
    const struct compiled_operator *emitted = compile_operators(texts, count, flags);
    free(flags);
    for (size_t i = 0; i < count; i++) {
        check_operator(files[i], ops[i], &originals[i], &emitted[i]);
        user_op_destroy(ops[i]);
        free(asserted[i]);
    }
}
