/* The real NVRTC accepts the text of users' operators. */
#include <stdio.h>
#include <stdlib.h>

#include "common/operator/operations.h"
#include "common/operator/operator.h"
#include "common/util.h"
#include "daemon/engine/gpu/compiler.h"
#include "tests/support/random_operator.h"
#include "tests/support/test.h"

static const char kernel[] =
    "extern \"C\" __global__ void probe(const in_t *in, out_t *out)\n"
    "{\n"
    "    *out = store(combine(combine(identity(), load(in[0], 0)), load(in[1], 1)));\n"
    "}\n";

/* Frees the file. */
static void check_compiles(char *file)
{
    scand_error err;
    struct user_op *op;
    struct compiler *compiler;
    struct bytes cubin = {0};
    char *program;
    REQUIRE_OK(user_op_create("op.c", file, strlen(file), &op, &err), err);
    REQUIRE_OK(compiler_create(13000, 90, &compiler, &err), err);
    REQUIRE(asprintf(&program,
                     "%s%sstatic_assert(sizeof(in_t) == %u && sizeof(acc_t) == %u && sizeof(out_t) == %u && "
                     "alignof(acc_t) == %u, \"layout\");\n",
                     op->text, kernel, op->in.size, op->acc.size, op->out.size, op->acc.alignment) > 0);
    if (CHECK(compiler_compile(compiler, program, &cubin, &err) == 0, "%s", err.message))
        CHECK(memcmp(cubin.data, "\177ELF", 4) == 0, "the result is no cubin");
    free(cubin.data);
    free(program);
    free(file);
    compiler_destroy(compiler);
    user_op_destroy(op);
}

TEST(the_example_operators_compile)
{
    check_compiles(read_source_file("examples/operators/least.c"));
    check_compiles(read_source_file("examples/operators/forward_fill.c"));
    check_compiles(read_source_file("examples/operators/moving_average.c"));
    check_compiles(read_source_file("examples/operators/mean_variance.c"));
    check_compiles(read_source_file("examples/operators/matrix_product.c"));
}

TEST(every_math_function_of_an_operator_compiles)
{
#define ARGUMENTS_1 "(a)"
#define ARGUMENTS_2 "(a, b)"
#define ARGUMENTS_3 "(a, b, b)"
#define TERMS(name, operands, ...) " + " #name ARGUMENTS_##operands " + " #name "f" ARGUMENTS_##operands
    check_compiles(strdup("double combine(double a, double b) { return 0" LIBRARY_FUNCTIONS(TERMS, )
                              TERMS(fmin, 2, ) TERMS(fmax, 2, ) TERMS(ldexp, 2, ) "; }"));
}

TEST(random_operators_compile)
{
    for (int i = 0; i < 10; i++)
        check_compiles(random_operator());
}

/* Inlined, these calls would take minutes. */
TEST(a_large_operator_compiles_in_seconds)
{
    char file[16 * 1024], *end = stpcpy(file, "double combine(double a, double b) {");
    for (int i = 0; i < 400; i++)
        end = stpcpy(end, "a = pow(sin(a), b) + 0x1p-1074;");
    stpcpy(end, "return a; }");
    clock_t start = clock();
    check_compiles(strdup(file));
    REQUIRE(clock() - start < 15 * CLOCKS_PER_SEC);
}
