/* A bad job gets an error that names the cause, writes nothing, and leaves the connection as it was. */
#include "common/fold/types.h"
#include "common/job/job.h"
#include "tests/e2e/operators.h"

enum { COUNT = 16, BUFFER_BYTES = 4096, OUT = 1024, SPARE = 2048, MARKS = 3072 };

struct setup {
    scand_client *client;
    scand_buffer *buffer;
    uint8_t before[BUFFER_BYTES];
    scand_job good;
};

static scand_array at(const struct setup *setup, uint64_t offset)
{
    return (scand_array){.buffer = setup->buffer, .offset = offset};
}

static scand_array typed(const struct setup *setup, uint64_t offset, uint32_t type)
{
    return (scand_array){.buffer = setup->buffer, .offset = offset, .type = type};
}

static struct setup setup_create(const struct daemon *daemon, uint32_t engine)
{
    scand_error err;
    struct setup setup = {.client = daemon_connect(daemon)};
    REQUIRE_OK(scand_buffer_create(setup.client, SCAND_HOST, BUFFER_BYTES, &setup.buffer, &err), err);
    setup.good =
        (scand_job){.in = at(&setup, 0), .out = at(&setup, OUT), .extents = {COUNT}, .engine = engine};
    setup.good.in.type = SCAND_I32;
    return setup;
}

static void check_refused(int line, struct setup *setup, const scand_job *job, int code, const char *words)
{
    scand_error err = {0};
    int32_t *data = scand_buffer_data(setup->buffer);
    test_random_bytes(setup->before, BUFFER_BYTES);
    memcpy(data, setup->before, BUFFER_BYTES);
    int status = scand_run(setup->client, job, NULL, &err);
    test_check_error(__FILE__, line, &err, code, words);
    CHECK(status == code, "line %d: the call returned %d", line, status);
    CHECK(memcmp(data, setup->before, BUFFER_BYTES) == 0, "line %d: the refused job wrote", line);

    REQUIRE_OK(scand_run(setup->client, &setup->good, NULL, &err), err);
    CHECK(is_running_sum(data, data + OUT / sizeof *data, COUNT), "line %d: the next job went wrong", line);
}

/* The last arguments are assignments to `job`, which spoil the good job of the variable `setup`. */
#define REFUSED(code, words, ...)                                       \
    do {                                                                \
        scand_job job = setup.good;                                     \
        __VA_ARGS__;                                                    \
        check_refused(__LINE__, &setup, &job, SCAND_ERR_##code, words); \
    } while (0)

#define STRIDE(...) ((const int64_t[]){__VA_ARGS__})
#define MATRIX(rows, columns) job.rank = 2, job.extents[0] = (rows), job.extents[1] = (columns)

TEST(a_range_outside_its_buffer_is_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    REFUSED(INVALID, "in reaches outside its buffer: it ends at byte 4100", job.in.offset = 4036);
    REFUSED(INVALID, "out reaches outside its buffer: it ends at byte 4100", job.out.offset = 4036);
    REFUSED(INVALID, "out reaches outside", job.out.offset = 4032, job.out.type = SCAND_I64);
    REFUSED(INVALID, "out reaches outside", job.out.offset = 4096, job.kind = SCAND_REDUCE);
    REFUSED(INVALID, "out reaches outside", job.out.offset = 4036, job.kind = SCAND_COPY);
    REFUSED(INVALID, "in reaches outside", job.in.offset = 4100, job.extents[0] = 0);
    REFUSED(INVALID, "in reaches outside", job.in.strides = STRIDE(276));
    REFUSED(INVALID, "60 bytes before its start", job.in.strides = STRIDE(-4));
    REFUSED(INVALID, "totals reaches outside", job.totals = at(&setup, 4096));
    REFUSED(INVALID, "carries reaches outside", job.carries = at(&setup, SPARE), job.carry_count = 16);
    REFUSED(INVALID, "carry_out reaches outside", job.carry_out = at(&setup, 4088));
}

TEST(an_overflowing_size_is_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    REFUSED(INVALID, "overflows 64 bits", job.extents[0] = UINT64_MAX);
    REFUSED(INVALID, "overflows 64 bits", job.extents[0] = ((uint64_t)1 << 62) + 1);
    REFUSED(INVALID, "overflows 64 bits", job.in.offset = UINT64_MAX - 3);
    REFUSED(INVALID, "overflows 64 bits", job.out.strides = STRIDE(INT64_MIN));
    REFUSED(INVALID, "makes positions overflow", job.first_index = INT64_MAX - 1);
    REFUSED(LIMIT, "past the limit of 2^40", job.kind = SCAND_REDUCE, job.in.strides = STRIDE(0),
            job.extents[0] = ((uint64_t)1 << 40) + 1);
    REFUSED(LIMIT, "carry_count 4294967295", job.carries = at(&setup, SPARE), job.carry_count = UINT32_MAX);
}

TEST(an_unknown_choice_is_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    REFUSED(INVALID, "no kind of job 99", job.kind = 99);
    REFUSED(INVALID, "no operator 999", job.op = &(const scand_op){.number = 999});
    REFUSED(INVALID, "no engine 3", job.engine = 3);
    REFUSED(INVALID, "no flag 0x80000000", job.flags = SCAND_REVERSE | 1U << 31);
    REFUSED(INVALID, "in.type is 0", job.in.type = 0);
    REFUSED(INVALID, "in.type: there is no type 99", job.in.type = 99);
    REFUSED(INVALID, "in.type: there is no type 99", job.in.type = 99, job.kind = SCAND_COPY);
    REFUSED(INVALID, "out.type: there is no type 99", job.out.type = 99);
    REFUSED(INVALID, "acc_type: there is no type 99", job.acc_type = 99);
    REFUSED(INVALID, "no axis 1", job.axis = 1);
    REFUSED(INVALID, "rank is 0, but extents[1] is set", job.rank = 0, job.extents[1] = 2);
}

TEST(a_misaligned_array_is_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    REFUSED(INVALID, "in.offset 2 is not aligned", job.in.offset = 2);
    REFUSED(INVALID, "out.offset 1028 is not aligned", job.out.offset = 1028, job.out.type = SCAND_F64);
    REFUSED(INVALID, "in.strides: 6 is not aligned", job.in.strides = STRIDE(6));
    REFUSED(INVALID, "totals.offset 2049 is not aligned", job.totals = at(&setup, 2049));
    REFUSED(INVALID, "carry_out.offset 2052 is not aligned", job.carry_out = at(&setup, 2052));
}

TEST(an_output_that_overlaps_in_part_is_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    REFUSED(INVALID, "out (bytes 60 to 124) overlaps in (bytes 0 to 64)", job.out.offset = 60);
    REFUSED(INVALID, "overlaps in", job.out.offset = 4, job.kind = SCAND_COPY);
    REFUSED(INVALID, "overlaps in", job.out.offset = 0, job.kind = SCAND_REDUCE);
    REFUSED(INVALID, "overlaps in", job.out.offset = 0, job.out.type = SCAND_I16);
    REFUSED(INVALID, "overlaps in", job.out.offset = 60, job.out.strides = STRIDE(-4));
    REFUSED(INVALID, "out overlaps itself", job.out.strides = STRIDE(0));
    REFUSED(INVALID, "totals (bytes 1084 to 1088) overlaps out", job.totals = at(&setup, 1084));
    REFUSED(INVALID, "overlaps carries", job.carries = at(&setup, SPARE), job.carry_count = 2,
            job.carry_out = at(&setup, SPARE + 8));
}

TEST(fields_that_do_not_go_together_are_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    const double init[2] = {0};
    REFUSED(INVALID, "in is missing", job.in = (scand_array){0});
    REFUSED(INVALID, "out is missing", job.out = (scand_array){0});
    REFUSED(INVALID, "init: argmin takes none", job.op = SCAND_ARGMIN, job.init = init);
    REFUSED(INVALID, "say which type init points to", job.init = init, job.out.type = SCAND_F32);
    REFUSED(INVALID, "say which type init points to", job.init = init,
            job.in.type = job.out.type = SCAND_F16);
    REFUSED(INVALID, "say which type init points to", job.init = init, job.in.type = SCAND_F32,
            job.out.type = SCAND_I32);
    REFUSED(INVALID, "say which type init points to", job.init = init, job.op = SCAND_ANY,
            job.out.type = SCAND_I32);
    REFUSED(INVALID, "only a float sum", job.flags = JOB_RESUMES);
    REFUSED(INVALID, "has one carry", job.flags = JOB_RESUMES, job.out.type = SCAND_F32);
    REFUSED(INVALID, "needs a carry_out", job.flags = JOB_SUSPENDS, job.out.type = SCAND_F32);
    REFUSED(INVALID, "init: cannot convert c128", job.init = init, job.init_type = SCAND_C128);
    REFUSED(INVALID, "xor is not defined on f32", job.op = SCAND_XOR, job.in.type = SCAND_F32);
    REFUSED(INVALID, "cannot convert c64 to f64", job.in.type = SCAND_C64, job.out.type = SCAND_F64);
    REFUSED(INVALID, "cannot be exclusive", job.kind = SCAND_REDUCE, job.flags = SCAND_EXCLUSIVE);
    REFUSED(INVALID, "totals: a reduce takes none", job.kind = SCAND_REDUCE, job.totals = at(&setup, SPARE));
    REFUSED(INVALID, "is not the output's type", job.totals = at(&setup, SPARE), job.totals.type = SCAND_U8);
    REFUSED(INVALID, "carries is missing", job.carry_count = 1);
    REFUSED(INVALID, "flags: a copy takes none", job.kind = SCAND_COPY, job.flags = SCAND_REVERSE);
}

TEST(a_bad_shape_or_view_is_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    const uint64_t big = (uint64_t)1 << 32;
    REFUSED(INVALID, "rank is 9: the limit is 8", job.rank = 9);
    REFUSED(INVALID, "no axis 2 in 2 dimensions", MATRIX(4, 4), job.axis = 2);
    REFUSED(INVALID, "in reaches outside its buffer: it ends at byte 4108", MATRIX(4, 4),
            job.in.strides = STRIDE(1364, 4));
    REFUSED(INVALID, "out reaches outside its buffer: 188 bytes before", MATRIX(4, 4),
            job.out.strides = STRIDE(-400, -4));
    REFUSED(INVALID, "totals reaches outside", MATRIX(2, 8), job.totals = at(&setup, 4068));
    REFUSED(INVALID, "in.strides: 18 is not aligned", MATRIX(4, 4), job.in.strides = STRIDE(18, 4));
    REFUSED(INVALID, "extents: their product overflows", MATRIX(big, big));
    REFUSED(INVALID, "extents: their product overflows", MATRIX(0, big), job.rank = 3, job.extents[2] = big);
    REFUSED(INVALID, "in dimension 0, overflows 64 bits", MATRIX(big, big / 4));
    REFUSED(INVALID, "extents: their product overflows", MATRIX(big, big), job.kind = SCAND_COPY);
    REFUSED(INVALID, "in dimension 0, overflows 64 bits", MATRIX(big, big / 4), job.kind = SCAND_COPY);
    REFUSED(INVALID, "overflows 64 bits", MATRIX(2, 2), job.in.strides = STRIDE(INT64_MIN, INT64_MIN));
    REFUSED(LIMIT, "lines are past the limit of 2^40", MATRIX(0, big << 9));
    REFUSED(INVALID, "out overlaps itself: its stride of 12 bytes in dimension 0", MATRIX(4, 4),
            job.out.strides = STRIDE(12, 4));
    REFUSED(INVALID, "out overlaps itself", MATRIX(2, 2), job.out.strides = STRIDE(64, -64));
    REFUSED(INVALID, "totals overlaps itself", MATRIX(4, 4), job.totals = at(&setup, SPARE),
            job.totals.strides = STRIDE(4, 0));
    REFUSED(INVALID, "overlaps in", MATRIX(4, 4), job.out.offset = 0, job.out.strides = STRIDE(4, 16));
}

TEST(segments_that_are_asked_for_wrongly_are_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    const scand_array marks = typed(&setup, MARKS, SCAND_I32), spare = at(&setup, SPARE);
    REFUSED(INVALID, "segment_length and keys: a job's lines are cut in one way", job.segment_length = 2,
            job.keys = marks);
    REFUSED(INVALID, "offsets and heads", job.offsets = job.heads = marks);
    REFUSED(INVALID, "segment_count is 3, but needs offsets", job.segment_count = 3);
    REFUSED(LIMIT, "segment_count 18446744073709551615", job.offsets = marks, job.segment_count = UINT64_MAX);
    REFUSED(INVALID, "offsets.type is i16, but must be", job.offsets = typed(&setup, MARKS, SCAND_I16));
    REFUSED(INVALID, "offsets.type is f64, but must be", job.offsets = typed(&setup, MARKS, SCAND_F64));
    REFUSED(INVALID, "heads.type is 0", job.heads = spare);
    REFUSED(INVALID, "keys.type: there is no type 99", job.keys = typed(&setup, MARKS, 99));
    REFUSED(INVALID, "run_keys: only a job by keys", job.keys = marks, job.run_keys = spare);
    REFUSED(INVALID, "run_keys: only a job by keys", job.kind = SCAND_REDUCE, job.heads = marks,
            job.run_keys = spare);
    REFUSED(INVALID, "is not the keys' type, i32", job.kind = SCAND_REDUCE, job.keys = marks,
            job.run_keys = typed(&setup, SPARE, SCAND_U32));
    REFUSED(
        INVALID,
        "heads: for a reduce, totals or inits all lines must have the same, but their stride in dimension 1",
        MATRIX(4, 4), job.heads = marks, job.kind = SCAND_REDUCE);
    REFUSED(INVALID, "keys: for a reduce, totals or inits all lines", MATRIX(4, 4), job.keys = marks,
            job.totals = spare);
    REFUSED(INVALID, "keys: for a reduce, totals or inits all lines", MATRIX(4, 4), job.keys = marks,
            job.inits = marks);
    REFUSED(INVALID, "offsets reaches outside its buffer: it ends at byte 4276", MATRIX(4, 4),
            job.offsets = marks, job.offsets.strides = STRIDE(400), job.segment_count = 3);
    REFUSED(INVALID, "totals reaches outside its buffer: it ends at byte 4100", MATRIX(4, 4),
            job.segment_length = 2, job.totals = at(&setup, 4068));
    REFUSED(LIMIT, "1073741824 lines of 1025 segments are past the limit of 2^40", MATRIX(0, 1 << 30),
            job.offsets = marks, job.offsets.strides = STRIDE(0), job.segment_count = 1025);
    REFUSED(INVALID, "keys: a copy takes none", job.kind = SCAND_COPY, job.keys = marks);
}

TEST(the_arrays_of_segments_are_checked_like_any_other)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    const scand_array marks = typed(&setup, MARKS, SCAND_I32), spare = at(&setup, SPARE);
    REFUSED(INVALID, "offsets reaches outside its buffer: it ends at byte 4100", job.offsets = marks,
            job.segment_count = 256);
    REFUSED(INVALID, "heads reaches outside", job.heads = typed(&setup, 4081, SCAND_BOOL));
    REFUSED(INVALID, "totals reaches outside", job.segment_length = 5, job.totals = at(&setup, 4084));
    REFUSED(INVALID, "keys.offset 3074 is not aligned", job.keys = typed(&setup, MARKS + 2, SCAND_I32));
    REFUSED(INVALID, "overlaps keys", job.keys = typed(&setup, OUT, SCAND_I32));
    REFUSED(INVALID, "run_keys (bytes 2048 to 2056) overlaps totals", job.keys = marks, job.segment_count = 2,
            job.totals = job.run_keys = spare);
    REFUSED(INVALID, "overlaps in", job.kind = SCAND_REDUCE, job.offsets = marks, job.segment_count = COUNT,
            job.out.offset = 0);
}

TEST(only_one_plain_line_is_continued)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    REFUSED(INVALID, "carries: only one plain line can be continued, but extents[1] is 4", MATRIX(4, 4),
            job.carries = at(&setup, SPARE), job.carry_count = 1);
    REFUSED(INVALID, "carry_out: only one plain line", job.segment_length = COUNT,
            job.carry_out = at(&setup, SPARE));
    REFUSED(INVALID, "first_index: only one plain line can be continued, not one cut by heads",
            job.heads = typed(&setup, MARKS, SCAND_U8), job.first_index = 1);
}

#define COPY job.kind = SCAND_COPY
#define SELECT job.kind = SCAND_SELECT, job.mask = typed(&setup, MARKS, SCAND_U8), job.room = COUNT
#define REPEAT job.kind = SCAND_REPEAT, job.offsets = typed(&setup, MARKS, SCAND_I32), job.segment_count = 4
#define NONE ((scand_array){0})

static const uint64_t too_many = ((uint64_t)1 << 40) + 1;

TEST(a_move_is_refused_what_only_a_fold_takes_and_a_fold_likewise)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    const scand_array spare = typed(&setup, SPARE, SCAND_I32);
    REFUSED(INVALID, "op: a copy takes none", COPY, job.op = SCAND_MAX);
    REFUSED(INVALID, "flags: a select takes none", SELECT, job.flags = SCAND_REVERSE);
    REFUSED(INVALID, "acc_type: a repeat takes none", REPEAT, job.acc_type = SCAND_I32);
    REFUSED(INVALID, "init: a select takes none", SELECT, job.init = &(int32_t){0});
    REFUSED(INVALID, "segment_count: a select takes none", SELECT, job.segment_count = 1);
    REFUSED(INVALID, "segment_length: a copy takes none", COPY, job.segment_length = 2);
    REFUSED(INVALID, "carries: a copy takes none", COPY, job.carry_count = 1);
    REFUSED(INVALID, "first_index: a repeat takes none", REPEAT, job.first_index = 1);
    REFUSED(INVALID, "offsets: a select takes none", SELECT, job.offsets = spare);
    REFUSED(INVALID, "totals: a repeat takes none", REPEAT, job.totals = spare);
    REFUSED(INVALID, "mask: a scan takes none", job.mask = spare);
    REFUSED(INVALID, "others: a copy takes none", COPY, job.others = spare);
    REFUSED(INVALID, "positions: a repeat takes none", REPEAT, job.positions = spare);
    REFUSED(INVALID, "kept_count: a scan takes none", job.kept_count = spare);
    REFUSED(INVALID, "room: a scan takes none", job.room = 1);
    REFUSED(INVALID, "others_room: a copy takes none", COPY, job.others_room = 1);
    REFUSED(INVALID, "record_size: a scan takes none", job.record_size = 4);
}

TEST(elements_that_cannot_be_moved_so_are_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    scand_op *op = op_from(setup.client, "int combine(int a, int b) { return a + b; }");
    REFUSED(INVALID, "cannot convert c64 to f64", COPY, job.in.type = SCAND_C64, job.out.type = SCAND_F64);
    REFUSED(INVALID, "a copy that converts must be told it", COPY, job.in.type = 0, job.out.type = SCAND_F32);
    REFUSED(INVALID, "in.type is 0", SELECT, job.in.type = 0);
    REFUSED(INVALID, "in.type is 0", REPEAT, job.in.type = 0);
    REFUSED(INVALID, "is not the input's type, i32", SELECT, job.out.type = SCAND_F32);
    REFUSED(INVALID, "in.type must be 0, since there is a record_size", COPY, job.record_size = 4);
    REFUSED(LIMIT, "record_size 129 is past the limit of 128", COPY, job.record_size = 129);
    REFUSED(INVALID, "record_size must be 0, since the operator", COPY, job.record_size = 4, job.op = op);
    REFUSED(INVALID, "out (bytes 1024 to 3072) overlaps in", COPY, job.in.type = 0, job.record_size = 128);
}

TEST(a_bad_select_is_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    const scand_array spare = typed(&setup, SPARE, SCAND_I32);
    scand_op *sum = op_from(setup.client, "int combine(int a, int b) { return a + b; }");
    scand_op *odd = op_from(setup.client, "bool keep(int x) { return x & 1; }");
    REFUSED(INVALID, "mask is missing", SELECT, job.mask = NONE);
    REFUSED(INVALID, "needs a function 'keep'", SELECT, job.mask = NONE, job.op = sum);
    REFUSED(INVALID, "a mask or an operator with a function 'keep', not both", SELECT, job.op = odd);
    REFUSED(INVALID, "a scan needs a function 'combine'", job.op = odd);
    REFUSED(INVALID, "in is missing", SELECT, job.in = NONE);
    REFUSED(INVALID, "in is missing", SELECT, job.in = job.out = NONE, job.others = spare);
    REFUSED(INVALID, "in is missing", SELECT, job.in = job.out = job.mask = NONE, job.op = odd);
    REFUSED(INVALID, "rank: a select is 1-D", SELECT, MATRIX(4, 4));
    REFUSED(INVALID, "mask.type is 0", SELECT, job.mask.type = 0);
    REFUSED(INVALID, "mask reaches outside", SELECT, job.mask.offset = 4081);
    REFUSED(INVALID, "out reaches outside", SELECT, job.room = 769);
    REFUSED(INVALID, "others reaches outside", SELECT, job.others = spare, job.others_room = 513);
    REFUSED(LIMIT, "room for 1099511627777", SELECT, job.room = too_many);
    REFUSED(LIMIT, "room for 1099511627777", SELECT, job.others_room = too_many);
    REFUSED(INVALID, "positions.type is f32", SELECT, job.positions = typed(&setup, SPARE, SCAND_F32));
    REFUSED(INVALID, "kept_count.type is u8", SELECT, job.kept_count = typed(&setup, SPARE, SCAND_U8));
    REFUSED(INVALID, "positions.type is i32, which cannot hold 2147483648", SELECT, job.positions = spare,
            job.first_index = INT32_MAX - 14);
    REFUSED(INVALID, "kept_count.type is i32, which cannot hold 2147483648", SELECT, job.kept_count = spare,
            job.extents[0] = (uint64_t)1 << 31);
    REFUSED(INVALID, "overlaps mask", SELECT, job.mask.offset = OUT);
    REFUSED(INVALID, "overlaps in", SELECT, job.out.offset = 0, job.room = COUNT - 1);
    REFUSED(INVALID, "overlaps in", SELECT, job.others = at(&setup, 0), job.others_room = COUNT);
    REFUSED(INVALID, "overlaps positions", SELECT, job.positions = job.kept_count = spare);
}

TEST(a_bad_repeat_is_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    REFUSED(INVALID, "offsets is missing", REPEAT, job.offsets = NONE);
    REFUSED(INVALID, "out is missing", REPEAT, job.out = NONE);
    REFUSED(INVALID, "in is missing", REPEAT, job.in = NONE, job.record_size = 4);
    REFUSED(INVALID, "rank: a repeat is 1-D", REPEAT, MATRIX(4, 4));
    REFUSED(LIMIT, "segment_count 1099511627777", REPEAT, job.segment_count = too_many);
    REFUSED(INVALID, "in reaches outside", REPEAT, job.in.offset = 4084);
    REFUSED(INVALID, "out.type is f32, but must be", REPEAT, job.in = NONE, job.out.type = SCAND_F32);
    REFUSED(INVALID, "out.type is u32, which cannot hold 4294967296", REPEAT, job.in = NONE,
            job.out.type = SCAND_U32, job.segment_count = ((uint64_t)1 << 32) + 1);
    REFUSED(INVALID, "overlaps in", REPEAT, job.segment_count = COUNT, job.out.offset = 0);
}

#define BY_GROUPS job.groups = typed(&setup, MARKS, SCAND_I16), job.segment_count = 4
#define GROUP \
    job.kind = SCAND_GROUP, BY_GROUPS, job.in = job.out = NONE, job.order = typed(&setup, OUT, SCAND_I32)

TEST(groups_that_are_asked_for_wrongly_are_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    const scand_array spare = typed(&setup, SPARE, SCAND_I32);
    REFUSED(INVALID, "groups.type is 0", BY_GROUPS, job.groups.type = 0);
    REFUSED(INVALID, "groups.type is f32, but must be an integer", BY_GROUPS, job.groups.type = SCAND_F32);
    REFUSED(INVALID, "groups reaches outside", BY_GROUPS, job.groups.offset = 4066);
    REFUSED(INVALID, "groups.offset 3073 is not aligned", BY_GROUPS, job.groups.offset++);
    REFUSED(INVALID, "overlaps groups", BY_GROUPS, job.groups.offset = OUT);
    REFUSED(INVALID, "keys and groups: a job's lines are cut in one way", BY_GROUPS, job.keys = spare);
    REFUSED(INVALID, "segment_length and groups", BY_GROUPS, job.segment_length = 2);
    REFUSED(INVALID, "run_keys: only a job by keys", BY_GROUPS, job.kind = SCAND_REDUCE,
            job.run_keys = spare);
    REFUSED(INVALID, "carry_out: only one plain line can be continued, not one cut by groups", BY_GROUPS,
            job.carry_out = spare);
    REFUSED(INVALID, "first_index: only one plain line", BY_GROUPS, job.first_index = 1);
    REFUSED(LIMIT, "2147483649 groups are past the limit of 2^31", BY_GROUPS,
            job.segment_count = (1ULL << 31) + 1);
    REFUSED(INVALID, "out reaches outside", BY_GROUPS, job.kind = SCAND_REDUCE, job.segment_count = 769);
    REFUSED(INVALID, "overlaps in", BY_GROUPS, job.kind = SCAND_REDUCE, job.segment_count = COUNT,
            job.out.offset = 0);
    REFUSED(INVALID, "in is missing", BY_GROUPS, job.kind = SCAND_REDUCE, job.in = NONE);
    REFUSED(INVALID, "in is missing", BY_GROUPS, job.op = SCAND_COUNT, job.in = NONE);
    REFUSED(INVALID, "in is missing", job.kind = SCAND_REDUCE, job.op = SCAND_COUNT, job.in = NONE);
    REFUSED(INVALID, "groups: a copy takes none", COPY, job.groups = spare);
    REFUSED(INVALID, "order: a scan takes none", BY_GROUPS, job.order = spare);
    REFUSED(INVALID, "group_offsets: a select takes none", SELECT, job.group_offsets = spare);
}

TEST(a_bad_group_job_is_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    const scand_array spare = typed(&setup, SPARE, SCAND_I32);
    scand_op *op = op_from(setup.client, "int combine(int a, int b) { return a + b; }");
    REFUSED(INVALID, "groups is missing", GROUP, job.groups = NONE);
    REFUSED(INVALID, "order and group_offsets are missing", GROUP, job.order = NONE);
    REFUSED(INVALID, "in: a group job takes none", GROUP, job.in = spare);
    REFUSED(INVALID, "out: a group job takes none", GROUP, job.out = spare);
    REFUSED(INVALID, "offsets: a group job takes none", GROUP, job.offsets = spare);
    REFUSED(INVALID, "op: a group job takes none", GROUP, job.op = SCAND_MAX);
    REFUSED(INVALID, "op: a group job takes none", GROUP, job.op = op);
    REFUSED(INVALID, "record_size: a group job takes none", GROUP, job.record_size = 4);
    REFUSED(INVALID, "flags: a group job takes none", GROUP, job.flags = SCAND_REVERSE);
    REFUSED(INVALID, "first_index: a group job takes none", GROUP, job.first_index = 1);
    REFUSED(INVALID, "rank: a group job is 1-D", GROUP, MATRIX(4, 4));
    REFUSED(LIMIT, "groups are past the limit of 2^31", GROUP, job.segment_count = too_many);
    REFUSED(INVALID, "order.type is 0", GROUP, job.order.type = 0);
    REFUSED(INVALID, "order.type is u16, but must be", GROUP, job.order.type = SCAND_U16);
    REFUSED(INVALID, "group_offsets.type is f64, but must be", GROUP,
            job.group_offsets = typed(&setup, SPARE, SCAND_F64));
    REFUSED(INVALID, "order.type is i32, which cannot hold 2147483648", GROUP,
            job.extents[0] = (1ULL << 31) + 1);
    REFUSED(INVALID, "group_offsets.type is i32, which cannot hold 2147483648", GROUP,
            job.group_offsets = spare, job.extents[0] = 1ULL << 31);
    REFUSED(INVALID, "order reaches outside", GROUP, job.order.offset = 4036);
    REFUSED(INVALID, "group_offsets reaches outside its buffer: it ends at byte 4100", GROUP,
            job.group_offsets = spare, job.segment_count = 512);
    REFUSED(INVALID, "overlaps groups", GROUP, job.groups = job.order);
    REFUSED(INVALID, "overlaps order", GROUP, job.group_offsets = job.order);
}

TEST(bad_inits_are_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    const scand_array spare = typed(&setup, SPARE, SCAND_I32), marks = at(&setup, MARKS);
    scand_op *op = op_from(setup.client, "int combine(int a, int b) { return a + b; }");
    REFUSED(INVALID, "inits.type is 0", job.inits = marks);
    REFUSED(INVALID, "inits: cannot convert c64 to the accumulator's type, i32",
            job.inits = typed(&setup, SPARE, SCAND_C64));
    REFUSED(INVALID, "inits.type", job.op = op, job.inits = typed(&setup, SPARE, SCAND_F32));
    REFUSED(INVALID, "inits: argmax takes none", job.op = SCAND_ARGMAX, job.inits = spare);
    REFUSED(INVALID, "inits: mean takes none", job.op = SCAND_MEAN, job.inits = spare);
    REFUSED(INVALID, "init: mean takes none", job.op = SCAND_MEAN, job.init = &(double){0},
            job.init_type = SCAND_F64);
    REFUSED(INVALID, "inits and init: a job has one or the other", job.inits = spare,
            job.init = &(int32_t){0});
    REFUSED(INVALID, "inits and carry_out", job.inits = spare, job.carry_out = marks);
    REFUSED(INVALID, "inits and first_index", job.inits = spare, job.first_index = 1);
    REFUSED(INVALID, "inits: a copy takes none", COPY, job.inits = spare);
    REFUSED(INVALID, "inits reaches outside", MATRIX(4, 4), job.inits = typed(&setup, 4084, SCAND_I32));
    REFUSED(INVALID, "overlaps inits", job.segment_length = 1, job.inits = typed(&setup, OUT, SCAND_I32));
    REFUSED(INVALID, "overlaps inits", MATRIX(4, 4), job.inits = spare, job.totals = at(&setup, SPARE + 4));
}

TEST(a_bad_index_array_is_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    const scand_array index = typed(&setup, MARKS, SCAND_I32);
    REFUSED(INVALID, "in has a length, but in_index is missing", job.in_length = COUNT);
    REFUSED(INVALID, "out has a length, but out_index is missing", job.out_length = COUNT);
    REFUSED(INVALID, "out is missing", SELECT, job.out = NONE, job.out_index = index);
    REFUSED(INVALID, "in_index.type is 0", job.in_index = at(&setup, MARKS));
    REFUSED(INVALID, "out_index.type is u16, but must be", job.out_index = typed(&setup, MARKS, SCAND_U16));
    REFUSED(INVALID, "in reaches outside", job.in_index = index, job.in_length = 1025);
    REFUSED(INVALID, "out reaches outside", job.out_index = index, job.out_length = 769);
    REFUSED(INVALID, "in_index reaches outside", job.in_index = typed(&setup, 4036, SCAND_I32));
    REFUSED(INVALID, "in_index reaches outside its buffer: it ends at byte 4276", MATRIX(4, 4),
            job.in_index = index, job.in_index.strides = STRIDE(400));
    REFUSED(INVALID, "in_index.offset 3074 is not aligned",
            job.in_index = typed(&setup, MARKS + 2, SCAND_I32));
    REFUSED(LIMIT, "in: a length of 1099511627777", job.in_index = index, job.in_length = too_many,
            job.in.strides = STRIDE(0));
    REFUSED(INVALID, "overlaps in (", job.in_index = index, job.in_length = COUNT, job.out.offset = 0);
    REFUSED(INVALID, "overlaps in (", job.out_index = index, job.out_length = COUNT, job.out.offset = 0);
    REFUSED(INVALID, "overlaps out_index", job.out_index = typed(&setup, OUT, SCAND_I32), job.out_length = 1);
}

/* The fields of an input and of an output. */
#define FIELDS(side, ...)                                                                                  \
    job.op = op, job.side = NONE, job.in.type = 0, job.side##_fields = (scand_field_array[]){__VA_ARGS__}, \
    job.side##_field_count = COUNT_OF(((scand_field_array[]){__VA_ARGS__}))

TEST(a_bad_list_of_fields_is_refused)
{
    struct setup setup = setup_create(daemon_shared(), test_engine());
    scand_op *op = op_from(setup.client, "typedef struct { int n; float x; } pair;\n"
                                         "pair combine(pair a, pair b) { return a.n < b.n ? a : b; }");
    const scand_array first = at(&setup, SPARE), second = at(&setup, SPARE + 512);
    const scand_array index = typed(&setup, MARKS, SCAND_I64);
    const scand_field_array n = {.array = first}, x = {.array = second};
    REFUSED(INVALID, "in_field_count is 2, but in_fields is NULL", FIELDS(in, n, x), job.in_fields = NULL);
    REFUSED(INVALID, "out_field_count is 0, but out_fields is set", job.out_fields = &n);
    REFUSED(INVALID, "out_field_count is 17: the limit is 16", FIELDS(out, n, x), job.out_field_count = 17);
    REFUSED(INVALID, "in_field_count is 1, but the operator's input has 2 fields", FIELDS(in, n));
    REFUSED(INVALID, "out_field_count is 3, but the operator's output has 2", FIELDS(out, n, x, x));
    REFUSED(INVALID, "in_fields: only an operator of your own", FIELDS(in, n, x), job.op = NULL);
    REFUSED(INVALID, "in_fields take the place of in", FIELDS(in, n, x), job.in = first);
    REFUSED(INVALID, "in_fields take the place of in", FIELDS(in, n, x), job.in_index = index);
    REFUSED(INVALID, "out_fields take the place of out", FIELDS(out, n, x), job.out_length = 1);
    REFUSED(INVALID, "in_fields[1].array is missing", FIELDS(in, n, {.index = index}));
    REFUSED(INVALID, "in_fields[1].index has a type but no buffer",
            FIELDS(in, n, {second, .index.type = SCAND_I32}));
    REFUSED(INVALID, "out_fields[0].array has a length, but out_fields[0].index is missing",
            FIELDS(out, {first, .length = 3}, x));
    REFUSED(INVALID, "in_fields[1].array.type", FIELDS(in, n, {.array = typed(&setup, SPARE, SCAND_I32)}));
    REFUSED(INVALID, "in_fields[1].array reaches outside", FIELDS(in, n, {second, index, 385}));
    REFUSED(INVALID, "in_fields[0].index reaches outside its buffer: it ends at byte 4280", MATRIX(4, 4),
            FIELDS(in, {first, {setup.buffer, MARKS, STRIDE(400), SCAND_I64, 0}, 1}, x));
    REFUSED(INVALID, "in_fields[0].array.offset 2 is not aligned", FIELDS(in, {.array = at(&setup, 2)}, x));
    REFUSED(INVALID, "overlaps out_fields[0].array", FIELDS(out, n, n));
    REFUSED(INVALID, "out_fields[1].array overlaps itself",
            FIELDS(out, n, {.array = {setup.buffer, OUT, STRIDE(0), 0, 0}}));
}

TEST(a_job_for_the_gpu_is_refused_by_a_daemon_without_one)
{
    struct setup setup = setup_create(daemon_start("--engine", "cpu", NULL), SCAND_ENGINE_AUTO);
    REFUSED(NO_GPU, "no GPU: scand was started with --engine cpu", job.engine = SCAND_ENGINE_GPU);
}

TEST(a_job_for_the_cpu_is_refused_a_buffer_in_gpu_memory)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("without a GPU, a device buffer is plain memory");
    struct setup setup = setup_create(daemon_shared(), SCAND_ENGINE_CPU);
    scand_buffer *device;
    REQUIRE(scand_buffer_create(setup.client, SCAND_DEVICE, BUFFER_BYTES, &device, NULL) == 0);
    REFUSED(INVALID, "cannot reach a buffer in GPU memory", job.in.buffer = device);
    REFUSED(INVALID, "cannot reach a buffer in GPU memory", job.totals.buffer = device);
}
