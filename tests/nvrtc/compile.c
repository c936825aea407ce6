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
    if (!spec.op->user && spec.kind == STEP_FOLD)
        REQUIRE_OK(job_types_resolve(spec.op, &spec.types, &err), err);
    spec.is_monotonic = spec.writes_scan && op_sums_floats(spec.op, spec.types.acc);
    REQUIRE_OK(compiler_create(13000, architecture, &compiler, &err), err);
    REQUIRE_OK(program_write(&spec, &program, &err), err);
    if (CHECK(compiler_compile(compiler, program.text, &cubin, &err) == 0, "%s: %s", program.title,
              err.message)) {
        CHECK(memcmp(cubin.data, "\177ELF", 4) == 0, "%s: the result is no cubin", program.title);
        static const char call[] = "__cuda_syscall";
        CHECK(!memmem(cubin.data, cubin.size, call, strlen(call)), "%s: on sm_%d it calls the driver",
              program.title, architecture);
    }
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
    for (spec.family = FAMILY_OFFSETS; spec.family <= FAMILY_BATCH; spec.family++)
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

static struct kernel_spec exact_spec(const scand_op *op, uint32_t type)
{
    struct job_types types = {.in = type};
    REQUIRE(job_types_resolve_exact(op, &types, NULL) == 0);
    return (struct kernel_spec){op_exact(op, types), types, .mark_type = SCAND_U8, .writes_scan = true};
}

TEST(exact_sums_compile)
{
    check_compiles(90, exact_spec(SCAND_SUM, SCAND_F32));
    struct kernel_spec widest = exact_spec(SCAND_MEAN, SCAND_C128);
    widest.family = FAMILY_COLUMNS;
    check_compiles(75, widest);
}

static void check_oldest_and_newest(const struct kernel_spec *specs, size_t count)
{
    for (size_t i = 0; i < 2 * count; i++) {
        struct kernel_spec spec = specs[i / 2];
        spec.op = spec.op ? spec.op : SCAND_SUM;
        check_compiles(i % 2 ? 90 : 75, spec);
    }
}

TEST(a_scan_compiles_for_every_architecture_from_sm_75_and_calls_no_driver)
{
    scand_error err;
    struct compiler *compiler;
    REQUIRE_OK(compiler_create(13000, 75, &compiler, &err), err);
    int count = 0;
    for (int architecture = 75; architecture < 1000; architecture++) {
        if (!compiler_knows(compiler, architecture))
            continue;
        count++;
        check_compiles(architecture, (struct kernel_spec){.op = SCAND_SUM,
                                                          .types = {.in = SCAND_F16, .out = SCAND_BF16},
                                                          .writes_scan = true});
    }
    CHECK(count >= 6, "NVRTC knows only %d architectures", count);
    compiler_destroy(compiler);
}

TEST(an_nvrtc_that_does_not_know_the_gpu_is_refused)
{
    scand_error err = {0};
    struct compiler *compiler;
    REQUIRE(compiler_create(13000, 999, &compiler, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_NO_GPU, "cannot compile for this GPU, which is sm_999");
}

TEST(moves_and_fields_compile_from_sm_75_on)
{
    const struct job_types sums = {SCAND_F32, SCAND_F64, SCAND_F32};
    const struct kernel_spec specs[] = {
        {.kind = STEP_SELECT,
         .record_size = 4,
         .record_alignment = 4,
         .mark_type = SCAND_BOOL,
         .family = FAMILY_BATCH},
        {.kind = STEP_SELECT,
         .record_size = 48,
         .record_alignment = 16,
         .mark_type = SCAND_C128,
         .in_fields = 3,
         .out_fields = 1},
        {.kind = STEP_REPEAT,
         .record_size = 3,
         .record_alignment = 1,
         .cut = CUT_BY_OFFSETS,
         .in_fields = 1,
         .writes_scan = true},
        {.kind = STEP_REPEAT,
         .types = {SCAND_I64, .out = SCAND_U32},
         .cut = CUT_BY_OFFSETS,
         .lacks_input = true,
         .writes_scan = true},
        {.kind = STEP_COPY, .types = {SCAND_F16, .out = SCAND_C64}, .out_fields = 1, .writes_scan = true},
        {.types = sums, .cut = CUT_BY_OFFSETS, .in_fields = 1, .total_fields = 1, .writes_scan = true},
        {.types = sums, .family = FAMILY_OFFSETS, .total_fields = 1},
        {.types = sums, .family = FAMILY_COLUMNS, .in_fields = 1, .out_fields = 1, .writes_scan = true},
    };
    check_oldest_and_newest(specs, COUNT_OF(specs));
}

#define GROUPS(step, key) .family = FAMILY_GROUPS, .kind = STEP_##step, .mark_type = SCAND_##key
#define RECORDS(size, alignment) .record_size = (size), .record_alignment = (alignment)

TEST(the_steps_of_a_counting_sort_compile_from_sm_75_on)
{
    const struct kernel_spec specs[] = {
        {SCAND_COUNT, {SCAND_U8, SCAND_U64, SCAND_U64}, GROUPS(TALLY, U32), .lacks_input = true},
        {SCAND_SUM, {SCAND_I16, SCAND_I64, SCAND_I64}, GROUPS(TALLY, I8)},
        {SCAND_MIN, {SCAND_F16, SCAND_F16, SCAND_F16}, GROUPS(TALLY, I64), .skip_nan = true},
        {GROUPS(SPLIT, I32), RECORDS(4, 4), .lacks_input = true},
        {GROUPS(SPLIT, U64), RECORDS(16, 8)},
        {GROUPS(MERGE, U16), RECORDS(3, 1)},
    };
    check_oldest_and_newest(specs, COUNT_OF(specs));
}

TEST(reduces_of_segments_and_narrow_columns_compile_from_sm_75_on)
{
    const struct kernel_spec specs[] = {
        {SCAND_ARGMIN, {.in = SCAND_I8}, .cut = CUT_BY_OFFSETS},
        {SCAND_MEAN, {.in = SCAND_BF16}, .cut = CUT_BY_PERIOD},
        {SCAND_MIN, {.in = SCAND_F16}, FAMILY_COLUMNS, .writes_scan = true},
    };
    check_oldest_and_newest(specs, COUNT_OF(specs));
}

TEST(cut_columns_and_starts_compile_from_sm_75_on)
{
    const struct job_types sums = {SCAND_F32, SCAND_F64, SCAND_F32};
    const struct kernel_spec specs[] = {
        {.types = sums,
         .family = FAMILY_COLUMNS,
         .cut = CUT_BY_MARKS,
         .mark_type = SCAND_U32,
         .writes_scan = true,
         .has_starts = true,
         .has_init = true},
        {SCAND_ARGMAX,
         {.in = SCAND_I16},
         FAMILY_COLUMNS,
         CUT_BY_MARKS,
         SCAND_U32,
         .in_fields = 1,
         .index_is_position = true},
        {.types = sums,
         .cut = CUT_BY_OFFSETS,
         .writes_scan = true,
         .has_starts = true,
         .has_init = true,
         .has_lines = true},
        {.types = sums, .family = FAMILY_OFFSETS, .has_starts = true},
        {.types = {SCAND_U8, SCAND_U64, SCAND_U64},
         .cut = CUT_BY_MARKS,
         .mark_type = SCAND_U8,
         .writes_scan = true,
         .lacks_input = true},
    };
    check_oldest_and_newest(specs, COUNT_OF(specs));
}
