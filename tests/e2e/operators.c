/* Registering users' operators: what a client is told, what it is refused, and how long an operator lives. */
#include "tests/e2e/operators.h"

#include "client/lib/blocking/staging.h"

#define MAP_TYPE "#include <stdint.h>\ntypedef struct { uint32_t a, b; } map;\n"
#define MAP_COMBINE "map combine(map x, map y) { return (map){x.a * y.a, x.b * y.a + y.b}; }\n"

/* Neither has an identity. */
static const char compose_file[] = MAP_TYPE MAP_COMBINE;
static const char adding_file[] = "int combine(int a, int b) { return a + b; }";

struct map {
    uint32_t a, b;
};

static struct map compose(struct map x, struct map y)
{
    return (struct map){x.a * y.a, x.b * y.a + y.b};
}

/* A scan of `count` maps, from the first half of new memory to the second. */
static scand_job compose_job(scand_client *client, const scand_op *op, size_t count)
{
    struct map *x = shared_bytes(client, 2 * count * sizeof *x);
    for (size_t i = 0; i < count; i++)
        x[i].a |= 1;
    return (scand_job){.op = op,
                       .in = scand_array_at(x, 0),
                       .out = scand_array_at(x + count, 0),
                       .extents = {count},
                       .engine = test_engine()};
}

static bool is_composed(const scand_job *job)
{
    const struct map *x = scand_buffer_data(job->in.buffer), *y = x + job->extents[0];
    struct map sum = {1, 0};
    for (size_t i = 0; i < job->extents[0]; i++) {
        sum = compose(sum, x[i]);
        if (memcmp(&sum, &y[i], sizeof sum) != 0)
            return false;
    }
    return true;
}

static void check_composes(scand_client *client, const scand_op *op)
{
    scand_job job = compose_job(client, op, 1000);
    scand_error err;
    if (CHECK(scand_run(client, &job, NULL, &err) == 0, "%s", err.message))
        CHECK(is_composed(&job), "the scan is wrong");
}

/* ---- Registering ---- */

static void check_layout(const scand_op *op, uint32_t role, const char *want)
{
    const scand_layout *layout = scand_op_layout(op, role);
    char got[256];
    char *end = got + sprintf(got, "%u/%u %s:", layout->size, layout->alignment,
                              layout->type ? scand_type_name(layout->type) : "struct");
    for (const scand_field *field = layout->fields; field < layout->fields + layout->field_count; field++)
        end += sprintf(end, " %s %s@%u", scand_type_name(field->type), field->path, field->offset);
    CHECK(strcmp(got, want) == 0, "the layout is \"%s\", not \"%s\"", got, want);
}

TEST(a_client_is_told_the_types_of_its_operator)
{
    scand_client *client = daemon_connect(daemon_shared());
    scand_op *op =
        op_from(client, "typedef struct { bool on; struct { double x; } pos; short m[2]; } state;\n"
                        "typedef struct { char only; } flag;\n"
                        "state load(float x) { return (state){.pos.x = x}; }\n"
                        "state combine(state a, state b) { return a.on ? a : b; }\n"
                        "state identity(void) { return (state){0}; }\n"
                        "flag store(state a) { return (flag){a.on}; }\n");
    check_layout(op, SCAND_OP_INPUT, "4/4 f32: f32 @0");
    check_layout(op, SCAND_OP_ACCUMULATOR, "24/8 struct: bool on@0 f64 pos.x@8 i16 m[0]@16 i16 m[1]@18");
    check_layout(op, SCAND_OP_OUTPUT, "1/1 struct: i8 only@0");
    CHECK(scand_op_has_identity(op) && scand_op_has_identity(SCAND_MIN), "an identity was missed");
    CHECK(!scand_op_has_identity(op_from(client, compose_file)), "an identity was made up");
    CHECK(!scand_op_layout(op, 3) && !scand_op_layout(SCAND_MIN, 0) && !scand_op_layout(NULL, 0),
          "a layout was made up");
    scand_op_destroy(NULL);
}

/* The GPU reads such inputs sixteen at a time, which is more than a vector. */
TEST(inputs_of_two_bytes_may_have_results_of_three)
{
    enum { COUNT = 5000 };
    scand_client *client = daemon_connect(daemon_shared());
    scand_op *op = op_from(client, "typedef struct { unsigned char low, middle, high; } bytes;\n"
                                   "unsigned load(unsigned short x) { return x; }\n"
                                   "unsigned combine(unsigned a, unsigned b) { return a + b; }\n"
                                   "bytes store(unsigned a) { return (bytes){a, a >> 8, a >> 16}; }\n");
    static uint16_t in[COUNT];
    static uint8_t out[COUNT][3];
    for (size_t i = 0; i < COUNT; i++)
        in[i] = (uint16_t)test_random();
    scand_job job = {.op = op,
                     .extents = {COUNT},
                     .in = scand_array_at(in, 0),
                     .out = scand_array_at(memset(out, 0xa5, sizeof out), 0),
                     .engine = test_engine()};
    scand_error err;
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    uint32_t sum = 0;
    for (size_t i = 0; i < COUNT; i++) {
        sum += in[i];
        if (!CHECK(memcmp(out[i], &sum, sizeof out[i]) == 0, "result %zu is wrong", i))
            break;
    }
}

TEST(the_longest_file_and_the_widest_types_fit_the_wire)
{
    enum { LIMIT = 64 * 1024, NAME_LENGTH = 58, SIZE = 1 << 20 };
    static char source[SIZE], name[SIZE];
    memset(name, 'n', SIZE - 1);
    memset(source, ' ', SIZE);
    source[sprintf(source,
                   "typedef struct { char %.*s[128]; } wide; wide combine(wide a, wide b) { return b; }",
                   NAME_LENGTH, name)] = ' ';
    scand_client *client = daemon_connect(daemon_shared());
    scand_op *op;
    scand_error err;
    REQUIRE_OK(scand_op_create(client, name, source, LIMIT, &op, &err), err);
    const scand_layout *out = scand_op_layout(op, SCAND_OP_OUTPUT);
    REQUIRE(out->field_count == 128);
    CHECK(strcmp(out->fields[127].path + NAME_LENGTH, "[127]") == 0, "the last is %s", out->fields[127].path);

    scand_op_create(client, "big.c", source, LIMIT + 1, &op, &err);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "big.c:1:65537: the file has more than 64 KiB");
    scand_op_create(client, name, source, SIZE, &op, &err);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "nnn:1:65537: the file has more than 64 KiB");
}

TEST(a_bad_file_is_refused_with_its_place_and_costs_the_connection_nothing)
{
    static const char loop[] = "int combine(int a, int b)\n{\n    while (a) a--;\n}";
    scand_client *client = daemon_connect(daemon_shared());
    scand_op *op = NULL;
    scand_error err;
    for (int i = 0; i < 300; i++)
        scand_op_create(client, "100%s.c", loop, strlen(loop), &op, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "100%s.c:3:5: 'while' is refused");
    scand_op_create(client, NULL, NULL, 0, &op, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "operator:1:1: ");
    scand_op_create(client, "a.c", NULL, 1, &op, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "source is NULL");
    scand_op_create(client, "a.c", loop, 1, NULL, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "out is NULL");
    CHECK(!op, "a refusal gave a handle");
    check_composes(client, op_from(client, compose_file));
}

TEST(a_connection_has_256_operators_at_most)
{
    scand_client *client = daemon_connect(daemon_shared());
    scand_op *op = NULL;
    for (int i = 0; i < 256; i++)
        op = op_from(client, adding_file);
    scand_error err = {0};
    scand_op_create(client, "a.c", adding_file, strlen(adding_file), &op, &err);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "256 operators");
    op_from(daemon_connect(daemon_shared()), adding_file);
    scand_op_destroy(op);
    check_composes(client, op_from(client, compose_file));
}

/* ---- Jobs ---- */

#define REFUSED(words, ...)                         \
    do {                                            \
        scand_job job = good;                       \
        scand_error err = {0};                      \
        __VA_ARGS__;                                \
        scand_run(client, &job, NULL, &err);        \
        CHECK_ERROR(err, SCAND_ERR_INVALID, words); \
    } while (0)

TEST(a_job_that_does_not_suit_its_operator_is_refused)
{
    enum { COUNT = 8 };
    scand_client *client = daemon_connect(daemon_shared());
    const scand_op *adding = op_from(client, adding_file);
    const scand_job good = compose_job(client, op_from(client, compose_file), COUNT);
    const scand_array spare = scand_array_at(shared_bytes(client, 4096), 0);
    struct map before[2 * COUNT];
    memcpy(before, scand_buffer_data(good.in.buffer), sizeof before);

    REFUSED("in.type is u64, but the operator's is a struct of 8 bytes", job.in.type = SCAND_U64);
    REFUSED("out.type is i64, but the operator's is i32", job.op = adding, job.out.type = SCAND_I64);
    REFUSED("acc_type is i64, but the operator's is i32", job.op = adding, job.acc_type = SCAND_I64);
    REFUSED("totals.type is u8", job.totals = spare, job.totals.type = SCAND_U8);
    REFUSED("in.type: there is no type 99", job.in.type = 99);
    REFUSED("init_type is u64", job.init = before, job.init_type = SCAND_U64);
    REFUSED("init: cannot convert c64", job.op = adding, job.init = before, job.init_type = SCAND_C64);
    REFUSED("have its load turn a NaN", job.flags = SCAND_SKIP_NAN);
    REFUSED("a scan needs a function 'combine'", job.op = op_from(client, "int load(int x) { return x; }"));
    REFUSED("in.offset 2 is not aligned to its type's 4 bytes", job.in.offset = 2);
    REFUSED("out reaches outside its buffer", job.out.offset += 4);
    REFUSED("overlaps in", job.out.offset -= 4);
    REFUSED("out overlaps itself", job.out.strides = (int64_t[]){4});
    REFUSED("totals has an offset but no buffer", job.totals.offset = 64);

    REFUSED("an exclusive scan's first output needs an init or an identity", job.flags = SCAND_EXCLUSIVE);
    REFUSED("the total of an empty line needs", job.kind = SCAND_REDUCE, job.extents[0] = 0);
    REFUSED("the total of an empty line needs", job.totals = spare, job.rank = 2, job.extents[0] = 0,
            job.extents[1] = 3);
    CHECK(memcmp(before, scand_buffer_data(good.in.buffer), sizeof before) == 0, "a refused job wrote");
}

/* NVRTC 13.0 gets this wrong for 254 if it is left to compute in bytes. */
TEST(arithmetic_on_bytes_wraps_for_every_value)
{
    enum { COUNT = 2 * 256 };
    scand_client *client = daemon_connect(daemon_shared());
    scand_op *op = op_from(client, "int combine(int a, int b) { return a; }\n"
                                   "int load(uint8_t x) { if (!x++) x %= 7; x++; return x ? 1 : 2; }\n"
                                   "uint8_t store(int a) { return a; }");
    uint8_t x[COUNT], y[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        x[i] = (uint8_t)(i + i / 256);
    memset(y, 0xa5, sizeof y);
    scand_job job = {.op = op,
                     .in = scand_array_of(x),
                     .out = scand_array_of(y),
                     .extents = {COUNT},
                     .segment_length = 1,
                     .engine = test_engine()};
    REQUIRE(scand_run(client, &job, NULL, NULL) == 0);
    for (size_t i = 0; i < COUNT; i++)
        CHECK(y[i] == (x[i] == 254 ? 2 : 1), "%d gives %d", x[i], y[i]);
}

TEST(a_job_fails_if_its_data_turns_out_to_need_an_identity)
{
    scand_client *client = daemon_connect(daemon_shared());
    const scand_job good = compose_job(client, op_from(client, compose_file), 8);
    uint32_t *offsets = memcpy(shared_bytes(client, 16), (uint32_t[]){0, 3, 3, 8}, 16);
    scand_carry *empty = memset(shared_bytes(client, sizeof *empty), 0, sizeof *empty);
    REFUSED("the total of an empty segment needs", job.kind = SCAND_REDUCE, job.segment_count = 3,
            job.offsets = scand_array_at(offsets, SCAND_U32));
    REFUSED("a job whose carries have no value needs", job.flags = SCAND_EXCLUSIVE, job.carry_count = 1,
            job.carries = scand_array_at(empty, 0));
}

TEST(a_job_may_name_the_operators_own_number_type_and_convert_its_init)
{
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = memcpy(random_ints(client, 3), (int32_t[]){3, 1, 4}, 3 * sizeof *x);
    scand_job job = sum_job(0, x, x, 3);
    job.op = op_from(client, adding_file);
    job.flags = SCAND_EXCLUSIVE;
    job.acc_type = SCAND_I32;
    job.init = &(double){-10.75};
    job.init_type = SCAND_F64;
    scand_error err;
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    CHECK(x[0] == -10 && x[1] == -7 && x[2] == -6, "the scan is %d %d %d", x[0], x[1], x[2]);
}

TEST(the_one_line_calls_take_records_in_any_memory_and_count_on_from_chunk_to_chunk)
{
    static const char file[] = MAP_TYPE MAP_COMBINE
        "typedef struct { uint8_t c[3]; } pixel;\n"
        "typedef struct { uint32_t all[25]; } wide;\n"
        "map load(pixel p, int64_t i) { return (map){p.c[0] | 1, p.c[1] * p.c[2] + i}; }\n"
        "wide store(map m) { return (wide){{m.a, [24] = m.b}}; }\n";
    enum { COUNT = STAGING_CHUNK_BYTES / 103 * 5 / 2 };
    static uint8_t x[COUNT][3];
    static uint32_t y[COUNT][25], total[25];
    test_random_bytes(x, sizeof x);
    memset(y, 0xa5, sizeof y);
    scand_client *client = daemon_connect(daemon_shared());
    const scand_op *op = op_from(client, file);
    scand_error err;
    REQUIRE_OK(scand_scan_array(client, op, x, 0, y, 0, COUNT, &err), err);
    struct map sum = {1, 0};
    for (uint32_t i = 0; i < COUNT; i++) {
        sum = compose(sum, (struct map){x[i][0] | 1, x[i][1] * x[i][2] + i});
        if (memcmp(y[i], (uint32_t[25]){sum.a, [24] = sum.b}, sizeof *y) != 0 && !CHECK(false, "y[%u]", i))
            break;
    }
    REQUIRE_OK(scand_reduce_array(client, op, x, 0, total, 0, COUNT, &err), err);
    CHECK(memcmp(total, y[COUNT - 1], sizeof total) == 0, "the reduce is not the scan's last");

    scand_scan_array(client, op, x, SCAND_U8, y, 0, COUNT, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "in.type is u8, but the operator's is a struct of 3 bytes");
    scand_scan_array(client, op, y[1], 0, y, 0, 2, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "overlaps in");
    scand_scan_array(client, op, x, 0, shared_bytes(client, 199), 0, 3, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "ends at byte 300, and the buffer has 200");
}

TEST(an_operator_is_loaded_from_a_file_whole_or_not_at_all)
{
    static const char source[] = "int combine(int a, int b) { return a - b; }\n";
    scand_client *client = daemon_connect(daemon_shared());
    scand_error err;
    scand_op *op;
    char path[512];
    snprintf(path, sizeof path, "%s/less.c", test_folder());
    scand_op_load(client, path, &op, &err);
    CHECK_ERROR(err, SCAND_ERR_SYSTEM, "less.c: No such file");

    FILE *file = fopen(path, "w");
    REQUIRE(file && fputs(source, file) >= 0 && fflush(file) == 0);
    REQUIRE_OK(scand_op_load(client, path, &op, &err), err);
    int x[] = {7, 3}, difference = 0;
    REQUIRE_OK(scand_reduce_array(client, op, x, 0, &difference, 0, 2, &err), err);
    CHECK(difference == 4 && strcmp(scand_op_name(op), path) == 0, "%d from %s", difference,
          scand_op_name(op));

    fprintf(file, "%*s\n", 1 << 20, "");
    fclose(file);
    CHECK(scand_op_load(client, path, &op, &err) < 0 && strstr(err.message, "more than 64 KiB"), "%s",
          err.message);
}

/* ---- Lifetime ---- */

TEST(jobs_keep_their_operator_alive)
{
    struct daemon *daemon = daemon_shared();
    scand_client *client = daemon_connect(daemon), *leaver;
    scand_error err;
    REQUIRE_OK(scand_connect(daemon->socket, &leaver, &err), err);
    scand_op *op = op_from(client, compose_file), *theirs = op_from(leaver, compose_file);
    scand_job jobs[4], left = compose_job(leaver, theirs, 5000);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = compose_job(client, op, 5000);

    daemon_freeze(daemon);
    CHECK(scand_submit(leaver, &left, 1, &err) == 1, "the job was not taken");
    CHECK(scand_submit(client, jobs, COUNT_OF(jobs), &err) == COUNT_OF(jobs), "the jobs were not taken");
    scand_op_destroy(op);
    kill(daemon->pid, SIGCONT);
    scand_disconnect(leaver);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        scand_result result;
        REQUIRE(scand_reap(client, &result, 1, -1, &err) == 1);
        CHECK(!result.error.code && is_composed(&jobs[i]), "job %zu is wrong: %s", i, result.error.message);
    }
}

TEST(an_operator_serves_only_the_client_that_made_it)
{
    scand_client *owner = daemon_connect(daemon_shared()), *client = daemon_connect(daemon_shared());
    scand_op *op = op_from(owner, compose_file);
    op_from(client, adding_file); /* which has the same id */
    const scand_job good = compose_job(client, op, 4);
    REFUSED("op belongs to another client", (void)job);

    pid_t child = child_fork();
    if (child == 0) {
        struct map x[2] = {0};
        scand_error err = {0};
        CHECK(scand_connect(daemon_shared()->socket, &client, &err) == 0, "%s", err.message);
        scand_scan_array(client, op, x, 0, x, 0, 2, &err);
        CHECK_ERROR(err, SCAND_ERR_INVALID, "op was created before fork");
        scand_op_destroy(op);
        scand_disconnect(owner);
        child_exit();
    }
    child_join(child);
    check_composes(owner, op);
}

/* ---- Sharing ---- */

static const char renamed_file[] =
    "typedef struct { unsigned scale, shift; } line;\n"
    "static unsigned times(unsigned p, unsigned q) { return p * q; }\n"
    "line combine(line f, line g)\n"
    "{ return (line){times(f.scale, g.scale), f.shift * g.scale + g.shift}; }\n";

TEST(clients_with_equal_operators_are_each_told_their_own_names)
{
    scand_client *first = daemon_connect(daemon_shared()), *second = daemon_connect(daemon_shared());
    scand_op *ours = op_from(first, compose_file), *theirs = op_from(second, renamed_file);
    check_layout(ours, SCAND_OP_OUTPUT, "8/4 struct: u32 a@0 u32 b@4");
    check_layout(theirs, SCAND_OP_OUTPUT, "8/4 struct: u32 scale@0 u32 shift@4");
    scand_op_destroy(ours);
    check_composes(second, theirs);
}

TEST(an_identity_of_zeros_is_not_confused_with_none)
{
    scand_client *client = daemon_connect(daemon_shared());
    const scand_job good = compose_job(client, op_from(client, compose_file), 1);
    scand_job with = good;
    with.op = op_from(client, MAP_TYPE MAP_COMBINE "map identity(void) { return (map){0}; }");
    with.flags = SCAND_EXCLUSIVE;
    with.engine = SCAND_ENGINE_CPU;
    scand_error failure;
    CHECK(scand_run(client, &with, NULL, &failure) == 0, "%s", failure.message);
    REFUSED("needs an init or an identity", job.flags = SCAND_EXCLUSIVE);
}

static int kernels_built(const struct daemon *daemon)
{
    int count = 0;
    for (const char *at = daemon_log(daemon); (at = strstr(at, "a user's scan")); at++)
        count++;
    return count;
}

TEST(equal_operators_share_a_kernel_until_the_last_is_destroyed)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine compiles");
    struct daemon *daemon = daemon_start("--log-level", "debug", NULL);
    scand_client *first = daemon_connect(daemon), *second = daemon_connect(daemon);
    scand_op *ours = op_from(first, compose_file), *theirs = op_from(second, renamed_file);
    check_composes(first, ours);
    scand_op_destroy(ours);
    random_ints(first, 1); /* a connection's creations wait for what it has destroyed */
    check_composes(second, theirs);
    CHECK(kernels_built(daemon) == 1, "the log is:\n%s", daemon_log(daemon));

    scand_op_destroy(theirs);
    check_composes(second, op_from(second, compose_file));
    CHECK(kernels_built(daemon) == 2, "the log is:\n%s", daemon_log(daemon));
}

TEST(compiling_for_one_client_holds_up_no_other)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine compiles");
    struct daemon *daemon = daemon_start("--cache-dir", "", NULL);
    scand_client *compiling = daemon_connect(daemon), *other = daemon_connect(daemon);
    int32_t *x = random_ints(other, 10), *y = random_ints(other, 10);
    scand_job slow = compose_job(compiling, op_from(compiling, compose_file), 10),
              quick = sum_job(0, x, y, 10);
    scand_error err;
    REQUIRE_OK(scand_run(other, &quick, NULL, &err), err);

    uint64_t start = now_ns(), longest = 0;
    scand_result result;
    REQUIRE(scand_submit(compiling, &slow, 1, &err) == 1);
    do {
        uint64_t before = now_ns();
        scand_op_destroy(op_from(other, adding_file));
        REQUIRE_OK(scand_run(other, &quick, NULL, &err), err);
        longest = max_u64(longest, now_ns() - before);
    } while (scand_reap(compiling, &result, 1, 10, &err) == 0);
    uint64_t whole = now_ns() - start;
    CHECK(longest < whole / 2, "the other client waited %.0f ms of the %.0f", longest / 1e6, whole / 1e6);
    CHECK(is_composed(&slow) && is_running_sum(x, y, 10), "a scan is wrong");
}
