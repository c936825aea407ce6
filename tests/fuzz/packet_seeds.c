/* Writes the packet target's first inputs into a folder: a job of each form, with each kind of operator, as a
 * scan and as a reduce, in both directions. */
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
    for (job.kind = SCAND_SCAN; job.kind <= SCAND_REDUCE; job.kind++, job.totals = NULL)
        for (job.flags = 0; job.flags <= SCAND_REVERSE; job.flags += SCAND_REVERSE)
            write_seed(job);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: packet_seeds FOLDER");
    if (chdir(argv[1]) < 0)
        err(1, "cannot enter %s", argv[1]);

    Wire__Array *totals = ARRAY(SPARE), *keys = ARRAY(RUNS, SET(type, SCAND_I16)),
                *heads = ARRAY(RUNS, SET(type, SCAND_BOOL));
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
        {LARGE, EXTENTS(34000)},
        {LARGE, EXTENTS(11000, 3)},
        {LARGE, EXTENTS(34000), SET(segment_count, 4000), .keys = heads},
        {LARGE, EXTENTS(nth_offset(740)), SET(segment_count, 740),
         .offsets = ARRAY(OFFSETS_64, SET(type, SCAND_U64))},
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
    write_seed((Wire__Job){SMALL, EXTENTS(5000), SET(kind, SCAND_COPY)});
    write_seed((Wire__Job){.input = ARRAY(INPUT), .output = ARRAY(GPU), EXTENTS(9), SET(kind, SCAND_COPY)});
    return 0;
}
