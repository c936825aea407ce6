/* Writes the packet target's first inputs into a folder: a job of each form, with each kind of operator, as a
 * scan and as a reduce, in both directions; and copies, selects, repeats and group jobs. */
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "common/util.h"
#include "proto/packet.h"
#include "proto/scand.pb-c.h"
#include "tests/fuzz/fixtures.h"

#define ARRAY(name, ...)                                                                        \
    &(Wire__Array)                                                                              \
    {                                                                                           \
        PROTOBUF_C_MESSAGE_INIT(&wire__array__descriptor), .buffer = BUFFER_##name, __VA_ARGS__ \
    }
#define SET(field, value) .has_##field = true, .field = (value)
#define LIST(field, type, ...) \
    .n_##field = COUNT_OF(((type[]){__VA_ARGS__})), .field = ((type[]){__VA_ARGS__})
#define EXTENTS(...) LIST(extents, uint64_t, __VA_ARGS__)
#define STRIDES(...) LIST(strides, int64_t, __VA_ARGS__)
#define SMALL .input = ARRAY(INPUT), .output = ARRAY(OUTPUT)
#define LARGE .input = ARRAY(LARGE), .output = ARRAY(LARGE, SET(offset, MIB / 2))

#define INDEX_32 ARRAY(OFFSETS_32, SET(type, SCAND_I32))
#define INDEX_64 ARRAY(OFFSETS_64, SET(type, SCAND_U64))
#define GATHERED .input_index = INDEX_32, SET(in_length, nth_offset(80))
#define SCATTERED .output_index = INDEX_64, SET(out_length, nth_offset(80))
#define GROUPS(count) \
    .groups = ARRAY(LARGE, SET(type, SCAND_U8), SET(offset, MIB - 40000)), SET(segment_count, count)
#define FIELD(...)                                                                    \
    &(Wire__FieldArray)                                                               \
    {                                                                                 \
        PROTOBUF_C_MESSAGE_INIT(&wire__field_array__descriptor), .array = __VA_ARGS__ \
    }
#define INDEXED_FIELD(array) FIELD(array, .index = INDEX_32, SET(length, nth_offset(80)))

struct operation {
    uint32_t number, type;
    uint64_t user;
};

static void write_seed(Wire__Job job)
{
    static unsigned count;
    static uint8_t bytes[PACKET_MAX_BYTES];
    job.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&wire__job__descriptor);
    Wire__Request request = WIRE__REQUEST__INIT;
    request.n_jobs = 1;
    request.jobs = &(Wire__Job *){&job};
    size_t size = wire__request__pack(&request, bytes);

    char name[32];
    snprintf(name, sizeof name, "seed-%u", count++);
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        err(1, "cannot write %s", name);
}

static void write_variants(Wire__Job job, struct operation operation)
{
    job.has_op = job.has_operator_id = job.has_kind = job.has_flags = job.input->has_type = true;
    job.op = operation.number;
    job.operator_id = operation.user;
    job.input->type = operation.type;
    if (job.inits)
        job.inits->has_type = true, job.inits->type = operation.type;
    for (job.kind = SCAND_SCAN; job.kind <= SCAND_REDUCE; job.kind++, job.totals = NULL)
        for (job.flags = 0; job.flags <= SCAND_REVERSE; job.flags += SCAND_REVERSE)
            write_seed(job);
}

static void write_moves(void)
{
    Wire__Array *mask = ARRAY(RUNS, SET(type, SCAND_F16));
    const Wire__Job forms[] = {
        {SET(kind, SCAND_COPY), SMALL, EXTENTS(300)},
        {SET(kind, SCAND_COPY), SMALL, EXTENTS(80), GATHERED, SCATTERED},
        {SET(kind, SCAND_COPY), LARGE, EXTENTS(2, 80, 3), SET(axis, 1), GATHERED},
        {SET(kind, SCAND_COPY), .input = ARRAY(INPUT, SET(offset, 4096), STRIDES(-256, 0, 16)),
         .output = ARRAY(OUTPUT), EXTENTS(4, 3, 5)},
        {SET(kind, SCAND_SELECT), SMALL, EXTENTS(300), .mask = mask, SET(room, 300), .others = ARRAY(SPARE),
         SET(others_room, 200), .positions = ARRAY(LARGE, SET(type, SCAND_I64), SET(offset, 8)),
         .kept_count = ARRAY(LARGE, SET(type, SCAND_U32))},
        {SET(kind, SCAND_SELECT), SMALL, EXTENTS(80), .mask = mask, SET(room, 80), GATHERED, SCATTERED},
        {SET(kind, SCAND_SELECT), .input = ARRAY(LARGE), .output = ARRAY(LARGE), EXTENTS(32000), .mask = mask,
         SET(room, 32000)},
        {SET(kind, SCAND_SELECT), SMALL, EXTENTS(300), SET(room, 200)},
        {SET(kind, SCAND_REPEAT), SMALL, EXTENTS(nth_offset(32)), SET(segment_count, 32), .offsets = INDEX_32,
         GATHERED, SCATTERED},
        {SET(kind, SCAND_REPEAT), LARGE, EXTENTS(nth_offset(740)), SET(segment_count, 740),
         .offsets = INDEX_64},
    };
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        Wire__Job job = forms[form];
        job.has_operator_id = job.has_record_size = job.input->has_type = job.output->has_type = true;
        for (job.operator_id = OPERATOR_RECORDS; job.operator_id <= OPERATOR_KEEP; job.operator_id++)
            write_seed(job);
        job.operator_id = 0;
        job.record_size = 12;
        write_seed(job);
        job.record_size = 0;
        job.input->type = SCAND_F32;
        job.output->type = job.kind == SCAND_SELECT ? 0 : SCAND_I16;
        write_seed(job);
    }
    write_seed((Wire__Job){SET(kind, SCAND_SELECT), EXTENTS(300), .mask = mask});
    write_seed((Wire__Job){SET(kind, SCAND_REPEAT), .output = ARRAY(OUTPUT), EXTENTS(nth_offset(40)),
                           SET(segment_count, 40), .offsets = INDEX_32});
    write_seed((Wire__Job){.input = ARRAY(INPUT), .output = ARRAY(GPU), EXTENTS(9), SET(kind, SCAND_COPY)});
}

static void write_groups(void)
{
    Wire__Array *order = ARRAY(LARGE, SET(type, SCAND_U32)),
                *offsets = ARRAY(LARGE, SET(type, SCAND_I64), SET(offset, MIB / 2));
    write_seed((Wire__Job){SET(kind, SCAND_GROUP), EXTENTS(300), GROUPS(256), .order = order,
                           .group_offsets = offsets});
    write_seed((Wire__Job){SET(kind, SCAND_GROUP), EXTENTS(30000), GROUPS(3000), .order = order});
    write_seed((Wire__Job){SET(kind, SCAND_GROUP), EXTENTS(300), GROUPS(3000), .group_offsets = offsets});
    write_seed((Wire__Job){SET(kind, SCAND_GROUP), EXTENTS(1ULL << 33), SET(segment_count, 1ULL << 31),
                           .groups = ARRAY(GPU, SET(type, SCAND_I32)),
                           .order = ARRAY(GPU, SET(type, SCAND_I64), SET(offset, GIB << 15))});
    write_seed(
        (Wire__Job){SET(kind, SCAND_REDUCE), SET(op, 9), EXTENTS(300), GROUPS(256), .output = ARRAY(OUTPUT)});
    write_seed((Wire__Job){SET(kind, SCAND_REDUCE), SET(op, 9), EXTENTS(300, 3), GROUPS(256),
                           .output = ARRAY(OUTPUT)});
}

/* Each kind of job, with an array for each field. Those that an operator cannot do are refused. */
static void write_each_kind(Wire__Job job)
{
    Wire__Array *offsets = INDEX_32;
    job.has_kind = true;
    for (job.kind = SCAND_SCAN; job.kind <= SCAND_REPEAT; job.kind++) {
        job.has_room = job.kind == SCAND_SELECT;
        job.has_segment_count = job.kind == SCAND_REPEAT;
        job.room = job.extents[0];
        job.segment_count = 32;
        job.offsets = job.kind == SCAND_REPEAT ? offsets : NULL;
        write_seed(job);
    }
}

/* All that adds steps: the most groups, for many lines, in reverse, with totals and inits, on the GPU. */
static void write_longest_plans(Wire__Job job)
{
    job.groups = ARRAY(RUNS, SET(type, SCAND_U8));
    job.totals = ARRAY(GPU);
    job.inits = ARRAY(INPUT, STRIDES(0, 0));
    job.has_flags = job.has_segment_count = job.has_axis = true;
    job.flags = SCAND_REVERSE;
    job.segment_count = 1ULL << 31;
    job.n_extents = 2;
    job.extents = (uint64_t[]){2, 2};
    for (size_t i = 0; i < job.n_output_fields; i++)
        job.output_fields[i]->length = KIB / 2;
    for (job.axis = 0; job.axis < 2; job.axis++)
        write_seed(job);
}

static void write_fields(void)
{
    Wire__FieldArray *pair[] = {FIELD(ARRAY(INPUT, STRIDES(0))), INDEXED_FIELD(ARRAY(INPUT))},
                     *others[] = {INDEXED_FIELD(ARRAY(OUTPUT)), FIELD(ARRAY(SPARE))},
                     *shorts[] = {others[0], others[1], FIELD(ARRAY(LARGE))};
    write_each_kind((Wire__Job){SET(operator_id, OPERATOR_KEEP), EXTENTS(nth_offset(32)), .n_input_fields = 2,
                                .input_fields = pair, .n_output_fields = 2, .output_fields = others});
    write_each_kind((Wire__Job){SET(operator_id, OPERATOR_RECORDS), EXTENTS(nth_offset(32), 3),
                                .input = ARRAY(INPUT), .n_output_fields = 3, .output_fields = shorts});

    Wire__Array arrays[SCAND_MAX_FIELDS], *index = INDEX_32;
    Wire__FieldArray fields[SCAND_MAX_FIELDS], *in[SCAND_MAX_FIELDS], *out[SCAND_MAX_FIELDS];
    for (size_t i = 0; i < SCAND_MAX_FIELDS; i++) {
        arrays[i] = *ARRAY(LARGE, SET(offset, i * KIB));
        fields[i] = *FIELD(&arrays[i], .index = index, SET(length, KIB));
        in[i] = pair[1];
        out[i] = &fields[i];
    }
    Wire__Job most = {SET(operator_id, OPERATOR_MOST_FIELDS), EXTENTS(nth_offset(32)),
                      .n_input_fields = SCAND_MAX_FIELDS,     .input_fields = in,
                      .n_output_fields = SCAND_MAX_FIELDS,    .output_fields = out};
    write_each_kind(most);
    write_longest_plans(most);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: packet_seeds FOLDER");
    if (chdir(argv[1]) < 0)
        err(1, "cannot enter %s", argv[1]);

    Wire__Array *totals = ARRAY(SPARE), *keys = ARRAY(RUNS, SET(type, SCAND_I16)),
                *heads = ARRAY(RUNS, SET(type, SCAND_BOOL));
    Wire__Array *inits = ARRAY(INPUT);
    const Wire__Job forms[] = {
        {SMALL, EXTENTS(300), .totals = totals},
        {SMALL, EXTENTS(0), .totals = totals},
        {SMALL, EXTENTS(70), SET(init, ((ProtobufCBinaryData){4, (uint8_t[]){1, 2, 3, 4}}))},
        {SMALL, EXTENTS(70), SET(first_index, 9), SET(carry_count, 3), .carries = totals,
         .carry_out = totals},
        {SMALL, EXTENTS(5, 40), SET(axis, 1), .totals = totals},
        {SMALL, EXTENTS(2, 9, 33), SET(axis, 1), .totals = totals},
        {SMALL, EXTENTS(2, 2, 2, 2, 2, 2, 2, 2), SET(axis, 3)},
        {SMALL, EXTENTS(300), SET(segment_length, 7), .totals = totals},
        {SMALL, EXTENTS(nth_offset(40)), SET(segment_count, 40), .totals = totals,
         .offsets = ARRAY(OFFSETS_32, SET(type, SCAND_I32))},
        {SMALL, EXTENTS(300), SET(segment_count, 99), .heads = keys, .totals = totals},
        {SMALL, EXTENTS(300), SET(segment_count, 99), .keys = keys, .totals = totals,
         .run_keys = ARRAY(LARGE)},
        {SMALL, EXTENTS(20, 6), .heads = heads},
        {.input = ARRAY(INPUT), .output = ARRAY(INPUT), EXTENTS(300)},
        {.input = ARRAY(INPUT), .output = ARRAY(INPUT), EXTENTS(300), SET(segment_length, 1)},
        {.input = ARRAY(INPUT, SET(offset, 4096), STRIDES(-256, 0, 16)),
         .output = ARRAY(OUTPUT, STRIDES(8, 64, 512)),
         EXTENTS(4, 3, 5)},
        {SMALL, EXTENTS(80), GATHERED, SCATTERED},
        {LARGE, EXTENTS(80, 5), GATHERED, SCATTERED},
        {SMALL, EXTENTS(80), SET(segment_count, 40), .heads = keys, GATHERED, SCATTERED},
        {LARGE, EXTENTS(34000)},
        {LARGE, EXTENTS(11000, 3)},
        {LARGE, EXTENTS(34000), SET(segment_count, 4000), .keys = heads},
        {LARGE, EXTENTS(nth_offset(740)), SET(segment_count, 740),
         .offsets = ARRAY(OFFSETS_64, SET(type, SCAND_U64))},
        {SMALL, EXTENTS(300), GROUPS(256), .totals = totals},
        {SMALL, EXTENTS(80), GROUPS(256), GATHERED, SCATTERED},
        {.input = ARRAY(INPUT), .output = ARRAY(INPUT), EXTENTS(30, 5), GROUPS(300)},
        {LARGE, EXTENTS(30000), GROUPS(3000)},
        {LARGE, EXTENTS(2, 50), SET(axis, 1), GROUPS(256), .inits = inits},
        {SMALL, EXTENTS(5, 40), SET(axis, 1), .totals = totals, .inits = inits},
        {SMALL, EXTENTS(40, 5), SET(segment_length, 7), .totals = totals},
        {SMALL, EXTENTS(5, 40), SET(axis, 1), SET(segment_length, 7), .inits = inits},
        {SMALL, EXTENTS(nth_offset(20), 5), SET(segment_count, 20), .offsets = INDEX_32, .totals = totals,
         .inits = inits},
        {SMALL, EXTENTS(5, nth_offset(20)), SET(axis, 1), SET(segment_count, 20), .offsets = INDEX_32},
        {SMALL, EXTENTS(90, 5), SET(segment_count, 30),
         .keys = ARRAY(RUNS, SET(type, SCAND_I16), STRIDES(2, 0)), .totals = totals,
         .run_keys = ARRAY(LARGE)},
        {SMALL, EXTENTS(5, 90), SET(axis, 1), SET(segment_count, 60),
         .heads = ARRAY(RUNS, SET(type, SCAND_U8), STRIDES(0, 1)), .inits = inits},
        {.input = ARRAY(GPU), .output = ARRAY(GPU, SET(offset, GIB << 15)), EXTENTS(1 << 20, 1 << 19)},
    };
    enum { SUM = 0, MAX = 3, ARGMIN = 10 };
    const struct operation operations[] = {
        {SUM, SCAND_I32, 0},    {SUM, SCAND_F32, 0},        {MAX, SCAND_F16, 0},
        {ARGMIN, SCAND_F64, 0}, {.user = OPERATOR_RECORDS}, {.user = OPERATOR_NO_IDENTITY},
    };
    for (size_t form = 0; form < COUNT_OF(forms); form++)
        for (size_t i = 0; i < COUNT_OF(operations); i++)
            write_variants(forms[form], operations[i]);
    write_moves();
    write_groups();
    write_fields();
    return 0;
}
