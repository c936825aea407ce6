/* The real NVRTC accepts the real kernels. It needs no GPU. */
#include <stdlib.h>

#include "common/util.h"
#include "daemon/engine/gpu/compiler.h"
#include "daemon/engine/gpu/program.h"
#include "tests/support/test.h"

bool test_counts_descriptors = false;

static void check_compiles(int architecture, struct kernel_spec spec)
{
    scand_error err;
    struct compiler *compiler;
    struct program program;
    struct bytes cubin = {0};
    if (!spec.op->user)
        REQUIRE_OK(job_types_resolve(spec.op, &spec.types, &err), err);
    spec.is_monotonic = spec.writes_scan && op_sums_floats(spec.op, spec.types.acc);
    REQUIRE_OK(compiler_create(13000, architecture, &compiler, &err), err);
    REQUIRE_OK(program_write(&spec, &program, &err), err);
    if (CHECK(compiler_compile(compiler, program.text, &cubin, &err) == 0, "%s: %s", program.title,
              err.message))
        CHECK(memcmp(cubin.data, "\177ELF", 4) == 0, "%s: the result is no cubin", program.title);
    free(program.text);
    free(cubin.data);
    compiler_destroy(compiler);
}

TEST(every_operator_compiles)
{
    for (uint32_t number = 0; op_numbered(number); number++)
        check_compiles(90, (struct kernel_spec){.op = op_numbered(number),
                                                .types = {.in = SCAND_I32},
                                                .writes_scan = number % 2});
}

TEST(every_type_compiles)
{
    for (uint32_t type = 1; type < TYPE_LIMIT; type++)
        check_compiles(90,
                       (struct kernel_spec){
                           .op = SCAND_SUM, .types = {.in = type}, .skip_nan = true, .writes_scan = true});
}

static void check_each_family(int architecture, struct kernel_spec spec)
{
    for (spec.cut = CUT_NONE; spec.cut <= CUT_BY_MARKS; spec.cut++) {
        spec.has_init = spec.cut == CUT_BY_OFFSETS;
        check_compiles(architecture, spec);
    }
    spec.cut = CUT_NONE;
    for (spec.family = FAMILY_OFFSETS; spec.family < FAMILY_LIMIT; spec.family++)
        check_compiles(architecture, spec);
}

TEST(every_family_compiles_from_sm_75_on)
{
    check_each_family(75, (struct kernel_spec){.op = SCAND_MAX,
                                               .types = {.in = SCAND_F16, .out = SCAND_BF16},
                                               .mark_type = SCAND_C64,
                                               .writes_scan = true});
    check_each_family(80, (struct kernel_spec){.op = SCAND_SUM,
                                               .types = {.in = SCAND_C128, .out = SCAND_C64},
                                               .mark_type = SCAND_U8,
                                               .writes_scan = true});
    check_each_family(
        90, (struct kernel_spec){
                .op = SCAND_ARGMIN, .types = {.in = SCAND_U8}, .mark_type = SCAND_I64, .writes_scan = true});
}
