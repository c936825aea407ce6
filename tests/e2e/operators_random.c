/* Random operator files, on the engine under test, against what gcc makes of them. */
#include "tests/e2e/operators.h"
#include "tests/e2e/property.h"

enum { PAIRS = 300, COUNT = 2 * PAIRS, MAX_SIZE = 128 };

static void draw_records(const scand_layout *layout, uint8_t *records, size_t count)
{
    for (size_t i = 0; i < count; i++, records += layout->size)
        for (uint32_t f = 0; f < layout->field_count; f++)
            random_scalar(layout->fields[f].type, records + layout->fields[f].offset);
}

static bool record_agrees(const scand_layout *layout, const uint8_t *got, const uint8_t *want, size_t pair)
{
    uint8_t cleaned[MAX_SIZE];
    copy_fields(layout, cleaned, got);
    if (!CHECK(memcmp(cleaned, got, layout->size) == 0, "pair %zu: the padding is not zero", pair))
        return false;
    for (const scand_field *field = layout->fields; field < layout->fields + layout->field_count; field++)
        if (!CHECK(scalars_agree(field->type, got + field->offset, want + field->offset),
                   "pair %zu: the %s \"%s\" is not gcc's", pair, scand_type_name(field->type), field->path))
            return false;
    return true;
}

/* A random combine does not associate, and its identity is none, so segments have exactly two elements. */
static bool pairs_agree(scand_client *client, const scand_op *op, const struct compiled_operator *oracle)
{
    const scand_layout *in = scand_op_layout(op, SCAND_OP_INPUT), *out = scand_op_layout(op, SCAND_OP_OUTPUT);
    uint8_t *x = shared_bytes(client, (size_t)COUNT * in->size),
            *y = shared_bytes(client, (size_t)PAIRS * out->size);
    draw_records(in, x, COUNT);
    scand_job job = {.kind = SCAND_REDUCE,
                     .op = op,
                     .in = scand_array_at(x, 0),
                     .out = scand_array_at(y, 0),
                     .extents = {COUNT},
                     .segment_length = 2,
                     .engine = test_engine()};
    scand_error err;
    bool agree = CHECK(scand_run(client, &job, NULL, &err) == 0, "%s", err.message);
    for (int64_t pair = 0; pair < PAIRS && agree; pair++) {
        uint8_t first[MAX_SIZE], second[MAX_SIZE], both[MAX_SIZE], want[MAX_SIZE];
        oracle->load(first, x + 2 * pair * in->size, &(int64_t){2 * pair});
        oracle->load(second, x + (2 * pair + 1) * in->size, &(int64_t){2 * pair + 1});
        oracle->combine(both, first, second);
        oracle->store(want, both, NULL);
        agree = record_agrees(out, y + pair * out->size, want, pair);
    }
    scand_free(x);
    scand_free(y);
    return agree;
}

TEST(an_engine_evaluates_random_operator_files_as_gcc_does)
{
    char *files[40];
    size_t count = test_is_simulated() ? 4 : thinned(COUNT_OF(files));
    for (size_t i = 0; i < count; i++)
        files[i] = random_operator();
    const struct compiled_operator *oracles = compile_operators(files, count, NULL);
    scand_client *client = daemon_connect(daemon_shared());
    for (size_t i = 0; i < count; i++) {
        scand_op *op = op_from(client, files[i]);
        require_same_sizes(op, &oracles[i]);
        if (!pairs_agree(client, op, &oracles[i]))
            printf("in file %zu:\n%s\n", i, files[i]);
        scand_op_destroy(op);
        free(files[i]);
    }
}
