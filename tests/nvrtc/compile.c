/* The real NVRTC accepts the real kernels. It needs no GPU. */
#include <stdlib.h>

#include "common/util.h"
#include "daemon/gpu/compiler.h"
#include "daemon/gpu/program.h"
#include "tests/support/test.h"

bool test_counts_descriptors = false;

static void check_compiles(int architecture, struct kernel_spec spec)
{
    scand_error err;
    struct compiler *compiler;
    struct program program;
    struct bytes cubin = {0};
    REQUIRE_OK(job_types_resolve(spec.op, &spec.types, &err), err);
    REQUIRE_OK(compiler_create(13000, architecture, &compiler, &err), err);
    program_write(&spec, &program);
    if (CHECK(compiler_compile(compiler, program.text, &cubin, &err) == 0, "%s: %s", program.title,
              err.message))
        CHECK(memcmp(cubin.data, "\177ELF", 4) == 0, "%s: the result is no cubin", program.title);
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

TEST(architectures_from_sm_75_on_compile)
{
    static const int architectures[] = {75, 80, 86, 89};
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        check_compiles(architectures[i], (struct kernel_spec){.op = SCAND_MAX,
                                                              .types = {.in = SCAND_F16, .out = SCAND_BF16},
                                                              .writes_scan = true});
}
