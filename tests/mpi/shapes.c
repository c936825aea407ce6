/* Exact sums, arrays of several dimensions, and selects. Each has the bits of the whole array's. */
#include <string.h>

#include "tests/mpi/rig.h"

/* Of either sign, within 2^60 of each other, and multiples of 2^-49. */
static double *draw_doubles(size_t count)
{
    double *x = own_memory(count * sizeof *x);
    for (size_t i = 0; i < count; i++)
        x[i] = (double)(int64_t)random_bits() / (double)(1ULL << random_bits() % 50);
    return x;
}

TEST(an_exact_sum_has_the_same_bits_on_any_number_of_ranks)
{
    enum { LENGTH = 20000 };
    scand_error err;
    double *x = draw_doubles(LENGTH), *wanted = own_memory(LENGTH * sizeof *x), init = 0x1p-49;
    __int128 sum = 1;
    for (size_t i = 0; i < LENGTH; i++)
        wanted[i] = (double)(sum += (__int128)(x[i] * 0x1p49)) * 0x1p-49;
    scand_job job = {.flags = SCAND_EXACT, .init = &init};
    for (int size = 1; size <= ranks; size++) {
        MPI_Comm comm;
        MPI_Comm_split(MPI_COMM_WORLD, rank < size, rank, &comm);
        size_t first = 0, end = 0;
        for (int r = 0, at = 0; r < size; r++) {
            int count =
                r == size - 1 ? LENGTH - at : (int)(random_bits() % (unsigned)(1 + (LENGTH - at) / 3));
            if (r == rank)
                first = at, end = at + count;
            at += count;
        }
        double *got = own_memory((end - first) * sizeof *x), total = 0;
        job.in = scand_array_of(x + first);
        job.out = scand_array_of(got);
        job.totals = scand_array_of(&total);
        job.extents[0] = end - first;
        job.engine = engine;
        if (rank < size) {
            CHECK_OK(scand_mpi_run(comm, NULL, &job, NULL, &err), err);
            CHECK(total == wanted[LENGTH - 1] &&
                      !memcmp((char *)got, (char *)(wanted + first), (end - first) * sizeof *x),
                  "other bits on %d ranks", size);
        }
        MPI_Comm_free(&comm);
    }
}

/* The array is outer by cut.length by inner, and this rank's input is a view of the whole. */
static void check_lines(scand_job job, struct cut cut, size_t outer, size_t inner)
{
    enum { SIZE = sizeof(double) };
    scand_error err;
    scand_result result;
    size_t count = outer * cut.length * inner, lines = outer * inner, row = inner * SIZE;
    const double *x = draw_doubles(count);
    char *wanted = own_memory(count * SIZE), *got = shared_memory(outer * cut.count * row + 1);
    char *wanted_totals = own_memory(lines * SIZE), *totals = own_memory(lines * SIZE);
    uint32_t type = job.op == SCAND_ARGMAX ? SCAND_I64 : SCAND_F64;
    scand_array *of_totals = job.kind == SCAND_REDUCE ? &job.out : &job.totals;
    job.rank = 3;
    job.axis = 1;
    memcpy(job.extents, (uint64_t[]){outer, cut.length, inner}, 3 * sizeof *job.extents);
    job.in = scand_array_of(x);
    job.out = scand_array_at(wanted, type);
    *of_totals = scand_array_at(wanted_totals, type);
    job.engine = engine;
    CHECK_OK(scand_run(NULL, &job, NULL, &err), err);

    job.extents[1] = cut.count;
    job.in = scand_array_of(x + cut.first * inner);
    job.in.strides = (int64_t[]){(int64_t)(cut.length * row), (int64_t)row, SIZE};
    job.out = scand_array_at(got, type);
    *of_totals = scand_array_at(totals, type);
    CHECK_OK(scand_mpi_run(MPI_COMM_WORLD, NULL, &job, &result, &err), err);
    CHECK(result.segments == lines && !memcmp(totals, wanted_totals, lines * SIZE),
          "wrong totals of %zu lines of %zu", lines, cut.length);
    for (size_t i = 0; i < outer && job.kind == SCAND_SCAN; i++)
        CHECK(
            !memcmp(got + i * cut.count * row, wanted + (i * cut.length + cut.first) * row, cut.count * row),
            "a wrong scan of %zu lines of %zu", lines, cut.length);
}

TEST(lines_are_scanned_and_reduced_along_the_axis_that_is_spread)
{
    const scand_job jobs[] = {{.flags = SCAND_EXACT | SCAND_EXCLUSIVE, .init = &(double){0.1}},
                              {.flags = SCAND_EXACT, .kind = SCAND_REDUCE, .op = SCAND_MEAN},
                              {.flags = SCAND_REVERSE, .op = SCAND_ARGMAX}};
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        for (enum shape shape = 0; shape < SHAPE_LIMIT; shape++)
            check_lines(jobs[i], cut_draw(shape, 20), 1 + shape % 3, shape % 2 ? 1 : 37);
        check_lines(jobs[i], (struct cut){ranks, rank, 1}, 1, 5000); /* a total for each cell */
        check_lines(jobs[i],
                    (struct cut){5000 + ranks - 2, rank < 2 ? 0 : 4998 + rank, rank == 1 ? 5000 : rank > 0},
                    2, 3); /* with carries */
        check_lines(jobs[i], cut_draw(UNEVEN, 20), 2, 0);
    }
}

static void check_refused(int status, const scand_error *err, const char *words)
{
    CHECK(status == SCAND_ERR_INVALID && strstr(err->message, words), "wanted \"%s\", got \"%s\"", words,
          status ? err->message : "");
}

TEST(ranks_must_agree_on_the_shape_and_on_the_call)
{
    scand_error err;
    double *x = draw_doubles(12), *out = own_memory(12 * sizeof *x);
    const scand_job good = {.in = scand_array_of(x),
                            .out = scand_array_of(out),
                            .rank = 2,
                            .extents = {2, 3},
                            .init = &(double){1}};
    scand_job jobs[] = {good, good, good, good, good};
    const char *words[] = {"rank 2: a dimension across the axis has an extent of 4 here, but 3",
                           "rank 2: axis is 1", "rank 2: the number of dimensions is 1", "rank 2: init",
                           "rank 2: out.type"};
    jobs[0].extents[1] = 4;
    jobs[1].axis = 1;
    jobs[2].rank = jobs[2].extents[1] = 0;
    jobs[3].init = NULL;
    jobs[4].out.type = 0;
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        check_refused(scand_mpi_run(MPI_COMM_WORLD, NULL, rank == 2 ? &jobs[i] : &good, NULL, &err), &err,
                      words[i]);
    check_refused(rank == 1
                      ? scand_mpi_select(MPI_COMM_WORLD, NULL, &(scand_job){.kind = SCAND_SELECT}, NULL, &err)
                      : scand_mpi_run(MPI_COMM_WORLD, NULL, &good, NULL, &err),
                  &err, "rank 1: this is a select");
    CHECK(is_poison(out, 12 * sizeof *x), "the output was written");
}

TEST(a_select_tells_each_rank_where_its_elements_belong)
{
    for (enum shape shape = 0; shape < SHAPE_LIMIT; shape++) {
        scand_error err;
        struct cut cut = cut_draw(shape, 3000);
        double *x = draw_doubles(cut.length), *out = own_memory(cut.count * sizeof *x);
        int64_t *positions = own_memory(cut.count * sizeof *positions);
        uint8_t *mask = own_memory(cut.length);
        for (size_t i = 0; i < cut.length; i++)
            mask[i] = x[i] > 0;
        scand_job job = {.kind = SCAND_SELECT,
                         .in = scand_array_of(x + cut.first),
                         .mask = scand_array_of(mask + cut.first),
                         .out = scand_array_of(out),
                         .positions = scand_array_of(positions),
                         .extents = {cut.count},
                         .room = cut.count,
                         .first_index = 7,
                         .engine = engine};
        scand_mpi_kept kept = {0}, wanted = {0};
        CHECK_OK(scand_mpi_select(MPI_COMM_WORLD, NULL, &job, &kept, &err), err);
        for (size_t i = 0; i < cut.length; i++) {
            wanted.total += mask[i];
            wanted.offset += mask[i] && i < cut.first;
            if (mask[i] && i >= cut.first && i < cut.first + cut.count) {
                CHECK(out[wanted.count] == x[i] && positions[wanted.count] == (int64_t)i + 7,
                      "element %zu is wrong", i);
                wanted.count++;
            }
        }
        CHECK(!memcmp(&kept, &wanted, sizeof kept), "wrong counts in shape %d", shape);
        job.room = 0;
        if (shape == UNEVEN)
            CHECK(scand_mpi_select(MPI_COMM_WORLD, NULL, &job, NULL, &err) < 0, "there was no room");
    }
}
