/* What an operator becomes: its description, its canonical text, and how the evaluator lays it out. */
#include "common/operator/operations.h"
#include "tests/unit/operator_rig.h"

static const char least[] = "typedef struct { int32_t id; int32_t val; } item;\n"
                            "item combine(item a, item b) {\n"
                            "    if (a.val != b.val) return a.val < b.val ? a : b;\n"
                            "    return a.id < b.id ? a : b;\n"
                            "}\n";

static bool is_leaf(const struct user_leaf *leaf, uint32_t type, uint32_t offset, const char *path)
{
    return leaf->type == type && leaf->offset == offset && strcmp(leaf->path, path) == 0;
}

TEST(types_are_described_leaf_by_leaf)
{
    struct user_op *op = rig_parse("typedef struct { bool on; struct { double x; } pos; uint16_t m[2]; } s;"
                                   "s combine(s a, s b) { return b; }"
                                   "s load(char c, int64_t i) { return (s){c}; }");
    REQUIRE(op->acc.size == 24 && op->acc.alignment == 8 && op->acc.leaf_count == 4);
    REQUIRE(is_leaf(&op->acc.leaves[0], SCAND_BOOL, 0, "on") &&
            is_leaf(&op->acc.leaves[1], SCAND_F64, 8, "pos.x"));
    REQUIRE(is_leaf(&op->out.leaves[3], SCAND_U16, 18, "m[1]"));
    REQUIRE(op->in.size == 1 && op->in.leaf_count == 1 && is_leaf(op->in.leaves, SCAND_I8, 0, ""));
    REQUIRE(op->load_takes_index && !op->has_identity);
    user_op_destroy(op);

    op =
        rig_parse("\xef\xbb\xbf#pragma once\r\n# include <math.h> // caf\xc3\xa9\r\n"
                  "float identity() { return 0; } float combine(float a, float round) { return a + round; }");
    REQUIRE(op->has_identity && !op->load_takes_index && op->routines[USER_COMBINE].cost == 1);
    user_op_destroy(op);
}

static bool have_same_text(const char *one, const char *other)
{
    struct user_op *a = rig_parse(one), *b = rig_parse(other);
    bool is_same = strcmp(a->text, b->text) == 0;
    user_op_destroy(a);
    user_op_destroy(b);
    return is_same;
}

TEST(wording_does_not_change_the_text)
{
    REQUIRE(have_same_text(least,
                           "struct secret { int k[2]; }; /* secret */\n"
                           "static struct secret pick(bool c, struct secret x, struct secret y)"
                           "{ if (c) return x; else return y; }\n"
                           "struct secret combine(struct secret p, struct secret q) {"
                           "  double unused = exp(p.k[0]); struct secret tie = pick(q.k[0] > p.k[0], p, q);"
                           "  return p.k[2 - 1] != q.k[1] ? pick(p.k[1] < q.k[1], p, q) : tie; }"));
}

TEST(meaning_changes_the_text)
{
    const char *base = "float combine(float a, float b) { return a - b * 0.0f; }";
    REQUIRE(!have_same_text(base, "float combine(float b, float a) { return a - b * 0.0f; }"));
    REQUIRE(!have_same_text(base, "float combine(float a, float b) { return a - b * -0.0f; }"));
    REQUIRE(!have_same_text(base, "float combine(float a, float b) { return a - b * 0.0; }"));
    REQUIRE(!have_same_text(base, "float combine(float a, float b) { return a; }"));
}

TEST(types_come_from_the_functions_that_there_are)
{
    static const struct {
        const char *file;
        uint32_t in, acc, out;
        bool has_keep;
    } cases[] = {
        {"bool keep(short x) { return x; }", SCAND_I16, SCAND_I16, SCAND_I16, true},
        {"float load(int x) { return x; }", SCAND_I32, SCAND_F32, SCAND_F32, false},
        {"float store(int x) { return x; }", SCAND_I32, SCAND_I32, SCAND_F32, false},
        {"float load(int x) { return x; } long store(float x) { return x; } bool keep(int x) { return x; }",
         SCAND_I32, SCAND_F32, SCAND_I64, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct user_op *op = rig_parse(cases[i].file);
        CHECK(op->in.leaves->type == cases[i].in && op->acc.leaves->type == cases[i].acc &&
                  op->out.leaves->type == cases[i].out && op->has_keep == cases[i].has_keep &&
                  !op->has_combine && strstr(op->text, "acc_t combine(") &&
                  !strstr(op->text, "bool keep(in_t x)") == !op->has_keep,
              "%s", cases[i].file);
        user_op_destroy(op);
    }
}

TEST(beside_combine_another_keep_is_a_mere_name)
{
    const char *plain = "int combine(int a, int b) { return a + 1; }";
    REQUIRE(have_same_text(plain, "enum { keep = 1 }; int combine(int a, int b) { return a + keep; }"));
    REQUIRE(have_same_text(plain, "int keep(int x) { return x + 1; }"
                                  "int combine(int a, int b) { return keep(a); }"));
    REQUIRE(
        have_same_text(plain, "bool keep(long x) { return x; } int combine(int a, int b) { return a + 1; }"));
    REQUIRE(
        !have_same_text(plain, "bool keep(int x) { return 0; } int combine(int a, int b) { return a + 1; }"));
}

TEST(a_stand_in_for_combine_is_not_a_combine)
{
    REQUIRE(!have_same_text("int load(int x) { return x; }", "int combine(int a, int b) { return a; }"));
}

static uint32_t operations_of(const char *file)
{
    struct user_op *op = rig_parse(file);
    const struct routine *combine = &op->routines[USER_COMBINE];
    uint32_t operations = 0;
    for (uint32_t i = 0; i < combine->length; i++)
        operations += operation_infos[combine->instructions[i].operation].operand_count > 0;
    user_op_destroy(op);
    return operations;
}

TEST(only_exact_constants_are_folded)
{
    REQUIRE(operations_of("double combine(double a, double b) { return sqrt(2) * (1 << 3) / 7; }") == 0);
    REQUIRE(operations_of("double combine(double a, double b) { return exp(2); }") == 1);
    REQUIRE(operations_of("double combine(double a, double b) { return a + 1 + 2; }") == 2);
}

static uint64_t stored_bits(const char *file, uint64_t bits)
{
    struct user_op *op = rig_parse(file);
    uint64_t stored = 0;
    rig_run_one(op, USER_STORE, &stored, &bits, NULL);
    user_op_destroy(op);
    return stored;
}

TEST(arithmetic_stores_one_nan_and_choosing_keeps_the_bits)
{
    const uint64_t odd = 0xfff8000000000123;
    REQUIRE(stored_bits("double combine(double a, double b) { return a + b; }", odd) == 0x7ff8000000000000);
    REQUIRE(stored_bits("float combine(float a, float b) { return a * b; }", 0xffc00123) == 0x7fc00000);
    REQUIRE(stored_bits("double combine(double a, double b) { return isnan(b) ? a : b; }", odd) == odd);
}

TEST(choosing_a_struct_takes_one_selection_for_each_leaf)
{
    REQUIRE(operations_of(least) == 3 + 1 + 2);
}

TEST(only_a_costly_combine_is_out_of_line)
{
    struct user_op *cheap = rig_parse(least);
    struct user_op *costly = rig_parse("float combine(float a, float b) { return logf(expf(a) + expf(b)); }");
    REQUIRE(strstr(cheap->text, "\nINLINE acc_t combine(") &&
            strstr(costly->text, "\nOUT_OF_LINE acc_t combine("));
    user_op_destroy(cheap);
    user_op_destroy(costly);
}

static struct evaluator *evaluator_of(const struct user_op *op)
{
    scand_error err;
    struct evaluator *evaluator;
    REQUIRE_OK(evaluator_create(op, EVALUATOR_AVX512, &evaluator, &err), err);
    return evaluator;
}

TEST(keep_gives_a_truth_in_each_lane)
{
    struct {
        int16_t id;
        double x;
    } all[LANES];
    _Alignas(ROW_ALIGNMENT) char row[sizeof all], scratch[4 * sizeof all];
    _Alignas(ROW_ALIGNMENT) int32_t truths[LANES];
    for (int i = 0; i < LANES; i++) {
        all[i].id = (int16_t)test_random_below(8);
        all[i].x = (double)test_random_below(8);
    }
    struct user_op *op =
        rig_parse("typedef struct { short id; double x; } r; bool keep(r a) { return a.x > 3 ? a.id : 0; }");
    struct evaluator *evaluator = evaluator_of(op);
    REQUIRE(evaluator_scratch_size(evaluator) <= sizeof scratch);
    evaluator_gather(evaluator, USER_IN, row, all, sizeof *all, LANES);
    evaluator_run(evaluator, USER_KEEP, truths, row, NULL, LANES, scratch);
    for (int i = 0; i < LANES; i++)
        CHECK(truths[i] == (all[i].x > 3 && all[i].id), "lane %d", i);
    evaluator_destroy(evaluator);
    user_op_destroy(op);
}

TEST(a_long_chain_reuses_its_columns)
{
    char *file = NULL;
    rig_append(&file, "long combine(long a, long b) {");
    for (int i = 0; i < 100; i++)
        rig_append(&file, "a = (a ^ b) * %d;", i + 2);
    rig_append(&file, "return a; }");
    struct user_op *op = rig_parse(file);
    struct evaluator *evaluator = evaluator_of(op);
    REQUIRE(evaluator_scratch_size(evaluator) <= 3 * sizeof(int64_t[LANES]));
    evaluator_destroy(evaluator);
    user_op_destroy(op);
    free(file);
}

TEST(the_evaluator_knows_a_function_that_only_copies)
{
    static const struct {
        const char *load;
        bool only_copies;
    } cases[] = {
        {"", true},
        {"p load(p x) { return x; }", true},
        {"p load(p x) { return (p){x.b, x.a}; }", false},
        {"p load(long x, int64_t i) { return (p){x, i}; }", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *file = NULL;
        rig_append(&file, "typedef struct { long a, b; } p; p combine(p x, p y) { return y; } %s",
                   cases[i].load);
        struct user_op *op = rig_parse(file);
        struct evaluator *evaluator = evaluator_of(op);
        CHECK(evaluator_only_copies(evaluator, USER_LOAD) == cases[i].only_copies, "%s", file);
        evaluator_destroy(evaluator);
        user_op_destroy(op);
        free(file);
    }
}

TEST(rows_are_broadcast_reversed_and_selected)
{
    struct record {
        double x;
        int32_t m[2];
    } all[LANES], one = {-1, {-2, -3}}, got[LANES] = {0};
    _Alignas(ROW_ALIGNMENT) char yes[sizeof all], no[sizeof all], chosen[sizeof all];
    int32_t conditions[LANES];
    for (int i = 0; i < LANES; i++) {
        all[i] = (struct record){i, {2 * i, 3 * i}};
        conditions[i] = (int32_t)test_random_below(3) - 1;
    }
    struct user_op *op =
        rig_parse("typedef struct { double x; int m[2]; } r; r combine(r a, r b) { return a; }");
    struct evaluator *evaluator = evaluator_of(op);
    REQUIRE(evaluator_row_size(evaluator, USER_ACC) == sizeof all);
    evaluator_gather(evaluator, USER_ACC, yes, &one, 0, LANES);
    evaluator_gather(evaluator, USER_ACC, no, &all[LANES - 1], -(ptrdiff_t)sizeof one, LANES);
    evaluator_select(evaluator, chosen, conditions, yes, no, LANES);
    evaluator_scatter(evaluator, USER_ACC, chosen, got, sizeof one, LANES);
    for (int i = 0; i < LANES; i++) {
        struct record want = conditions[i] ? one : all[LANES - 1 - i];
        CHECK(got[i].x == want.x && got[i].m[0] == want.m[0] && got[i].m[1] == want.m[1], "lane %d", i);
    }
    evaluator_destroy(evaluator);
    user_op_destroy(op);
}
