/* What all kinds of move share, and their rows on the CPU engine, beside NumPy. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/moves.h"

enum { ALIGNMENT = 4096, CPU_SIZE = 1 << 26 };

void move_add_input(struct move *move, uint64_t size)
{
    move->input_at[move->input_count++] = move->in_size;
    move->in_size += divide_up(size, ALIGNMENT) * ALIGNMENT;
    move->moved += size;
}

void move_add_output(struct move *move, uint64_t size)
{
    move->out_size += size;
    move->moved += size;
}

void move_count_up(struct move *move, void (*count_part)(const struct part *))
{
    in_parts(core_count(), move->count, count_part, move);
    for (unsigned i = 0; i < MAX_THREADS; i++) {
        uint64_t added = move->starts[i];
        move->starts[i] = move->total;
        move->total += added;
    }
}

void move_destroy(struct move *move)
{
    free(move->wanted);
}

void move_fill(const struct move *move, void *in)
{
    in_parts(core_count(), move->count, move->kind->fill, &(struct move_pass){move, .region = in});
}

void move_check(const struct move *move, const void *out, const char *who, enum latitude latitude)
{
    struct move_pass pass = {move, (uint8_t *)out, .latitude = latitude};
    in_parts(core_count(), move->count, move->kind->check, &pass);
    if (pass.mistakes)
        fault("%s is wrong in %" PRIu64 " places of a %s", who, pass.mistakes, move->kind->name);
}

void move_check_kept(const struct move *move, uint64_t kept, const char *who)
{
    const struct move_kind *kind = move->kind;
    if ((kind == &select_by_test || kind == &select_by_mask || kind == &partition_by_mask) &&
        kept != move->total)
        fault("%s kept %" PRIu64 " elements, not %" PRIu64, who, kept, move->total);
}

scand_job move_job(const struct move *move, scand_array in, scand_array out)
{
    scand_array inputs[MOVE_MAX_INPUTS];
    for (unsigned i = 0; i < MOVE_MAX_INPUTS; i++)
        inputs[i] = (scand_array){in.buffer, .offset = in.offset + move->input_at[i]};
    scand_job job = move->kind->job(move, inputs);
    scand_array *first = job.kind == SCAND_GROUP ? &job.order : &job.out;
    *first = (scand_array){out.buffer, .offset = out.offset, .type = first->type};
    if (job.kind == SCAND_GROUP)
        job.group_offsets = (scand_array){out.buffer, .offset = out.offset + move->count * sizeof(uint32_t),
                                          .type = SCAND_U32};
    if (job.others_room)
        job.others = (scand_array){out.buffer, .offset = out.offset + job.room * sizeof(uint32_t)};
    return job;
}

struct timing move_measure(const struct move *move, scand_client *client, uint32_t engine, scand_array in,
                           scand_array out)
{
    const char *source = move->kind->source;
    scand_op *op = NULL;
    scand_error err;
    if (source && scand_op_create(client, move->kind->name, source, strlen(source), &op, &err) < 0) {
        fault("%s", err.message);
        return (struct timing){0};
    }
    struct request request = {client, .job = move_job(move, in, out)};
    request.job.op = op ? op : request.job.op;
    request.job.engine = engine;
    struct timing timing = measure_briefly(request_run, &request);
    scand_op_destroy(op);
    if (timing.wall_ns != 0)
        move_check_kept(move, request.segments, "scand");
    return timing;
}

/* ---- On one thread of the CPU ---- */

void move_measure_on_cpu(const struct move *move, struct row *row)
{
    const struct fixture *fixture = fixture_with_threads(1);
    uint8_t *in = fixture->memory, *out = in + move->in_size;
    move_fill(move, in);
    poison(out, move->out_size);
    row->ours_ns =
        move_measure(move, fixture->client, SCAND_ENGINE_CPU, scand_array_at(in, 0), scand_array_at(out, 0))
            .ns;
    if (row->ours_ns != 0)
        move_check(move, out, "scand", NO_LATITUDE);
}

static void bench_cpu_move(const char *name, const struct move_spec *spec)
{
    struct move move = move_create(spec, CPU_SIZE);
    struct row row = {name, .target.speed_up = 1};
    snprintf(row.job, sizeof row.job, "cpu %s", spec->job);
    move_measure_on_cpu(&move, &row);
    measure_library_move(NUMPY, &move, &row);
    print_row(&row);
    move_destroy(&move);
}

void bench_cpu_moves(const char *name)
{
    for (const struct move_spec *spec = move_specs; spec->name; spec++)
        if (spec->name[0] == 'G' && spec->kind != &sparse_product)
            bench_cpu_move(name, spec);
}
