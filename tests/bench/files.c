/* Rows on scanctl as a whole command, from file to file, with its private daemon's start and end. Inputs lie
 * in the page cache. Every sum is exact in the rival's arithmetic, or to a cent, so both sides must give the
 * same answers. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/bench.h"

enum { LINES = 10000000, NPY_HEADER_SIZE = 128, BLOCK = 1 << 16 };

struct sample {
    const struct format *format;
    uint32_t type; /* text has i64, or f64 for amounts with cents */
    uint64_t count;
};

struct format {
    const char *in, *out, *command;
    void (*write)(const struct sample *, FILE *);
    bool (*holds_sums)(const struct sample *, FILE *);
};

/* ---- .npy ---- */

union block {
    float f32[BLOCK];
    uint64_t i64[BLOCK];
};

/* Fills the block with the inputs from `first` on or, given the sum before them, their running sums. Returns
 * its size. NumPy sums f32 in f32, so those are small whole numbers of either sign. */
static size_t make_block(const struct sample *sample, uint64_t first, uint64_t *sum, union block *block)
{
    size_t count = min_u64(BLOCK, sample->count - first);
    for (size_t i = 0; i < count; i++) {
        uint64_t x = random_at(first + i);
        if (sample->type == SCAND_F32)
            x = x % 33 - 16;
        if (sum)
            x = *sum += x;
        if (sample->type == SCAND_F32)
            block->f32[i] = (float)(int64_t)x;
        else
            block->i64[i] = x;
    }
    return count * scand_type_size(sample->type);
}

static void write_npy(const struct sample *sample, FILE *file)
{
    static union block block;
    const int length = NPY_HEADER_SIZE - 10;
    char header[NPY_HEADER_SIZE];
    snprintf(header, sizeof header, "{'descr': '<%s', 'fortran_order': False, 'shape': (%" PRIu64 ",), }",
             sample->type == SCAND_F32 ? "f4" : "i8", sample->count);
    fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, length, 0, length - 1, header);
    for (uint64_t i = 0; i < sample->count; i += BLOCK)
        fwrite(&block, 1, make_block(sample, i, NULL, &block), file);
}

static bool npy_holds_sums(const struct sample *sample, FILE *file)
{
    static union block want, got;
    uint8_t start[10];
    if (fread(start, sizeof start, 1, file) != 1 || fseek(file, start[8] | start[9] << 8, SEEK_CUR) != 0)
        return false;
    for (uint64_t i = 0, sum = 0; i < sample->count; i += BLOCK) {
        size_t size = make_block(sample, i, &sum, &want);
        if (fread(&got, size, 1, file) != 1 || memcmp(&got, &want, size) != 0)
            return false;
    }
    return true;
}

static const struct format npy = {"in.npy", "out.npy", "scanctl scan in.npy -o out.npy", write_npy,
                                  npy_holds_sums};

/* ---- Text ---- */

/* The line's integer, or its cents. The integers' sum stays below 2^31, up to which mawk's quickest way to
 * print is right. */
static unsigned units_at(const struct sample *sample, uint64_t i)
{
    return random_at(i) % (sample->type == SCAND_I64 ? 400 : 10000);
}

static void write_text(const struct sample *sample, FILE *file)
{
    for (uint64_t i = 0; i < sample->count; i++) {
        if (sample->type == SCAND_I64)
            fprintf(file, "%u\n", units_at(sample, i));
        else
            fprintf(file, "%u.%02u\n", units_at(sample, i) / 100, units_at(sample, i) % 100);
    }
}

static bool text_holds_sums(const struct sample *sample, FILE *file)
{
    char line[64], *end;
    long long sum = 0;
    for (uint64_t i = 0; i < sample->count; i++) {
        if (!fgets(line, sizeof line, file))
            return false;
        long long got =
            sample->type == SCAND_I64 ? strtoll(line, &end, 10) : llround(100 * strtod(line, &end));
        sum += units_at(sample, i);
        if (got != sum || *end != '\n')
            return false;
    }
    return true;
}

static const struct format text = {"in.txt", "out.txt", "scanctl scan in.txt >out.txt", write_text,
                                   text_holds_sums};

/* ---- Timing ---- */

/* It is on the disk before anything is timed, so that no side competes with its writing. */
static void write_input(const struct sample *sample)
{
    FILE *file = fopen(scratch_path(sample->format->in), "we");
    if (file)
        sample->format->write(sample, file);
    if (!file || fflush(file) != 0 || ferror(file) || fsync(fileno(file)) != 0)
        die("cannot write %s: %m", scratch_path(sample->format->in));
    fclose(file);
}

struct side {
    const char *name;
    const char *command; /* NULL: NumPy */
    const struct sample *sample;
};

static uint64_t run_side(void *argument)
{
    const struct side *side = argument;
    unlink(scratch_path(side->sample->format->out));
    return side->command ? shell_time(side->command) : numpy_cumsum_file(scratch_path("."));
}

static double measure_side(struct side side)
{
    double ns = measure_few(run_side, &side);
    const struct format *format = side.sample->format;
    FILE *file = fopen(scratch_path(format->out), "re");
    if (!file || !format->holds_sums(side.sample, file) || getc(file) != EOF)
        fault("%s did not write the running sums of %s", side.name, format->in);
    if (file)
        fclose(file);
    return ns;
}

static double measure_scanctl(const struct sample *sample)
{
    write_input(sample);
    return measure_side((struct side){"scanctl", sample->format->command, sample});
}

/* ---- The rows ---- */

static void bench_npy_row(const char *name, uint32_t type)
{
    struct sample sample = {&npy, type, GIB / scand_type_size(type)};
    struct row row = {name, .ours_ns = measure_scanctl(&sample), .target.speed_up = 1.5};
    snprintf(row.job, sizeof row.job, "scanctl scan, 1 GiB .npy of %s", scand_type_name(type));
    if (library_is_there(NUMPY, &row))
        row.rival_ns = measure_side((struct side){"NumPy", NULL, &sample});
    print_row(&row);
    scratch_remove();
}

void bench_npy(const char *name)
{
    bench_npy_row(name, SCAND_F32);
    bench_npy_row(name, SCAND_I64);
}

static void bench_text_row(const char *name, const char *numbers, uint32_t type, const char *mawk)
{
    struct sample sample = {&text, type, LINES};
    struct row row = {name, .rival = "no mawk", .ours_ns = measure_scanctl(&sample), .target.speed_up = 3};
    snprintf(row.job, sizeof row.job, "scanctl scan, 10 million %s", numbers);
    if (shell_finds("mawk"))
        row_offer_rival(&row, "mawk", measure_side((struct side){"mawk", mawk, &sample}));
    print_row(&row);
    scratch_remove();
}

void bench_text(const char *name)
{
    bench_text_row(name, "integers", SCAND_I64, "mawk '{ print s += $1 }' in.txt >out.txt");
    bench_text_row(name, "decimals", SCAND_F64, "mawk '{ printf \"%.2f\\n\", s += $1 }' in.txt >out.txt");
}

static uint64_t run_command(void *command)
{
    unlink(scratch_path("out.txt"));
    return shell_time(command);
}

static double measure_on_sixteen(const char *summer)
{
    char command[128];
    snprintf(command, sizeof command, "seq 16 | %s >out.txt", summer);
    double ns = measure(run_command, command).ns;
    shell_time("test \"$(echo $(cat out.txt))\" = '1 3 6 10 15 21 28 36 45 55 66 78 91 105 120 136'");
    return ns;
}

void bench_brief_command(const char *name)
{
    if (access("/run/scand/scand.sock", F_OK) == 0) {
        print_skipped(name, "the system's daemon is there");
        return;
    }
    struct figure figure = {name, "seq 16 | scanctl scan, no daemon", "ms", .at_most = 20, .note = "no mawk"};
    figure.value = measure_on_sixteen("scanctl scan") / 1e6;
    if (shell_finds("mawk"))
        snprintf(figure.note, sizeof figure.note, "mawk: %.1f",
                 measure_on_sixteen("mawk '{ print s += $1 }'") / 1e6);
    print_figure(&figure);
    scratch_remove();
}

static void bench_growth_row(const char *name, const char *input, struct sample sample)
{
    double whole_ns = measure_scanctl(&sample);
    sample.count /= 10;
    double tenth_ns = measure_scanctl(&sample);
    struct figure figure = {name, .unit = "times", ratio(whole_ns, tenth_ns), .at_most = 12};
    snprintf(figure.job, sizeof figure.job, "%s against a tenth", input);
    snprintf(figure.note, sizeof figure.note, "%.0f ms against %.0f", whole_ns / 1e6, tenth_ns / 1e6);
    print_figure(&figure);
    scratch_remove();
}

void bench_growth(const char *name)
{
    bench_growth_row(name, "10 million decimals", (struct sample){&text, SCAND_F64, LINES});
    bench_growth_row(name, "1 GiB .npy of f32", (struct sample){&npy, SCAND_F32, GIB / sizeof(float)});
}
