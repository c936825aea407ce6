/* Binary files of several chunks give what one plain loop does, from files and through pipes. */
#include <inttypes.h>

#include "common/util.h"
#include "tests/e2e/scanctl.h"

enum { CHUNK = 1 << 20, MOST = 3 * CHUNK };

/* ---- A job, and what it should give ---- */

enum op { SUM, ARGMIN, HASH, INDEXED_HASH, OPS };
enum cut { WHOLE, SEGMENTS, ROWS, FLATTENED, CUTS };

struct job {
    enum op op;
    enum cut cut;
    uint64_t count, length; /* of a segment or a row */
    bool reduces, exclusive, reverse, has_init, is_npy, big_endian, from_pipe, to_pipe;
};

static int16_t values[MOST];
static int64_t scanned[MOST], totals[MOST];

/* It does not commute, and remembers every element. */
static void write_hash_operator(bool is_indexed)
{
    char source[512];
    int size =
        snprintf(source, sizeof source,
                 "#include <stdint.h>\ntypedef struct { uint32_t scale, hash; } acc;\n"
                 "acc identity(void) { return (acc){1, 0}; }\n"
                 "acc load(%s) { return (acc){31, (uint32_t)(%s)}; }\n"
                 "acc combine(acc a, acc b) { return (acc){a.scale * b.scale, a.hash * b.scale + b.hash}; }\n"
                 "int64_t store(acc a) { return a.hash; }\n",
                 is_indexed ? "int16_t x, int64_t i" : "int16_t x", is_indexed ? "x + i" : "x");
    command_write_file("hash.c", source, (size_t)size);
}

static int64_t fold_line(const struct job *job, int64_t start, int64_t length)
{
    int64_t result = job->op == ARGMIN ? -1 : job->has_init ? 7 : 0;
    for (int64_t step = 0; step < length; step++) {
        int64_t place = job->reverse ? length - 1 - step : step, at = start + place, before = result;
        int64_t index = job->op != INDEXED_HASH ? 0 : job->cut == ROWS ? place : at;
        if (job->op == SUM)
            result += values[at];
        else if (job->op != ARGMIN)
            result = (uint32_t)(result * 31 + values[at] + index);
        else if (result < 0 || values[at] < values[start + result] + job->reverse)
            result = place;
        scanned[at] = job->exclusive ? before : result;
    }
    return result;
}

/* Returns the number of totals. */
static uint64_t fold(const struct job *job)
{
    uint64_t length = job->cut == SEGMENTS || job->cut == ROWS ? job->length : job->count, lines = 0;
    for (uint64_t start = 0; start < job->count; start += length)
        totals[lines++] = fold_line(job, (int64_t)start, (int64_t)min_u64(length, job->count - start));
    return lines;
}

/* ---- Running it ---- */

static void write_input(const struct job *job)
{
    static char bytes[128 + sizeof values];
    char shape[48];
    if (job->cut == ROWS || job->cut == FLATTENED)
        sprintf(shape, "%" PRIu64 ", %" PRIu64, job->count / job->length, job->length);
    else
        sprintf(shape, "%" PRIu64 ",", job->count);
    char *data = bytes;
    if (job->is_npy) {
        char header[118];
        sprintf(header, "{'descr': '%ci2', 'fortran_order': False, 'shape': (%s)}", "<>"[job->big_endian],
                shape);
        data += sprintf(bytes, "\x93NUMPY%c%c%c%c%-117s\n", 1, 0, 118, 0, header);
    }
    for (uint64_t i = 0; i < job->count; i++) {
        data[2 * i + job->big_endian] = (char)values[i];
        data[2 * i + !job->big_endian] = (char)(values[i] >> 8);
    }
    command_write_file("in", bytes, (size_t)(data - bytes) + 2 * job->count);
}

static const char *script_for(const struct job *job)
{
    static char script[512];
    static const char *const ops[] = {"--type i16", "--type i16 --op argmin", "--op-file hash.c",
                                      "--op-file hash.c"};
    static const char *const cuts[] = {"", "--segment-length $L", "--axis -1", "--axis all"};
    const char *init = job->op == SUM ? "--init 7" : "--init 1,7";
    snprintf(script, sizeof script, "L=%" PRIu64 "; %s %s %s %s %s %s %s %s --out-format npy %s", job->length,
             job->from_pipe ? "cat in |" : "<in", job->reduces ? "$REDUCE" : "$SCAN --totals totals.npy",
             ops[job->op], cuts[job->cut], job->exclusive ? "--exclusive" : "",
             job->reverse ? "--reverse" : "", job->has_init ? init : "", job->is_npy ? "" : "--format raw",
             job->to_pipe ? "| cat >out" : "-o out");
    return script;
}

static bool npy_holds(const char *name, const int64_t *want, uint64_t count)
{
    static char bytes[128 + sizeof scanned + 1];
    size_t size = command_read_file(name, bytes, sizeof bytes);
    uint64_t promised = 1;
    for (char *at = strchr(bytes + 10, '('); at && strspn(at += strspn(at, "(, "), "0123456789");)
        promised *= strtoull(at, &at, 10);
    return promised == count && size == 128 + count * sizeof *want &&
           memcmp(bytes + 128, want, size - 128) == 0;
}

static void check_job(const struct job *job)
{
    /* They fall and rise, so that argmin has new answers in every chunk, in either direction. */
    test_random_bytes(values, job->count * sizeof *values);
    for (int64_t i = 0; i < (int64_t)job->count; i++)
        values[i] = (int16_t)(values[i] / 64 + llabs(i - (int64_t)job->count / 2) / 64);
    write_input(job);
    write_hash_operator(job->op == INDEXED_HASH);
    uint64_t lines = fold(job);
    const char *script = script_for(job);
    CHECK_PRINTS(script, "");
    CHECK(job->reduces || npy_holds("out", scanned, job->count), "%s: wrong scan of %" PRIu64, script,
          job->count);
    CHECK(npy_holds(job->reduces ? "out" : "totals.npy", totals, lines), "%s: wrong totals of %" PRIu64,
          script, job->count);
}

static bool toss(void)
{
    return test_random_below(2);
}

TEST(a_stream_gives_what_a_plain_loop_does)
{
    static const uint64_t counts[] = {CHUNK + 1, CHUNK + CHUNK, CHUNK + CHUNK + 12345};
    static const uint64_t lengths[] = {1, 1000, CHUNK, CHUNK + 77, CHUNK + 77};
    use_real_engine();
    for (unsigned round = 0; round < 2 * OPS * CUTS; round++) {
        struct job job = {.op = round % OPS, .cut = round / OPS % CUTS, .reverse = round / OPS / CUTS};
        job.count = counts[test_random_below(COUNT_OF(counts))];
        job.length = lengths[test_random_below(COUNT_OF(lengths))];
        if (job.cut >= ROWS)
            job.count = max_u64(job.count / job.length, 2) * job.length;
        job.reduces = test_random_below(4) == 0;
        job.exclusive = !job.reduces && toss();
        job.has_init = job.op != ARGMIN && toss();
        job.is_npy = job.cut >= ROWS || toss();
        job.big_endian = job.is_npy && toss();
        job.from_pipe = toss();
        job.to_pipe = toss();
        check_job(&job);
    }
}

/* ---- Particulars ---- */

TEST(a_stream_s_bits_do_not_depend_on_how_it_arrives)
{
    static double numbers[CHUNK + 5000];
    use_real_engine();
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = i % 1000 == 3 ? __builtin_nan("") : 1 / (1 + (double)test_random_below(1000));
    command_write_file("a.bin", numbers, sizeof numbers);
    CHECK_PRINTS(
        "for way in '' --reverse; do set -- --type f64 --skip-nan --format raw $way;"
        " $SCAN $@ a.bin -o file.npy && dd if=a.bin bs=4099 status=none | $SCAN $@ -o pipe.npy &&"
        " cmp file.npy pipe.npy && $REDUCE file.npy --op max --out-type i32 | grep -c '^7...$'; done",
        "1 1");
}

/* Text is read whole, and prints every bit. The weights differ so in size that most additions round. */
TEST(a_streamed_float_sum_has_the_bits_of_a_single_job_and_never_steps_back)
{
    static double weights[2 * CHUNK + 77], sums[COUNT_OF(weights) + 1];
    use_real_engine();
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        weights[i] = i % 3 ? 1 / (1 + (double)test_random_below(1000)) : 1e-12;
    command_write_file("a.bin", weights, sizeof weights);
    CHECK_PRINTS("$SCAN a.bin --type f64 --op max --segment-length 1 -o a.txt;"
                 "for way in --reverse --exclusive ''; do set -- --type f64 --init 0.1 $way;"
                 " $SCAN $@ a.txt -o whole.bin && cat a.bin | $SCAN $@ --format raw -o sums.bin &&"
                 " cmp whole.bin sums.bin; done",
                 "");
    REQUIRE(command_read_file("sums.bin", (char *)sums, sizeof sums) == sizeof weights);
    size_t falls = 0;
    for (size_t i = 1; i < COUNT_OF(weights); i++)
        falls += sums[i] < sums[i - 1];
    CHECK(falls == 0 && sums[0] == 0.1 + weights[0], "it falls at %zu elements", falls);
}

TEST(a_stream_of_text_keeps_its_rows_and_puts_totals_last)
{
    use_real_engine();
    CHECK_PRINTS(
        "head -c 2097154 /dev/zero | tr '\\0' '\\1' >ones.bin; seq 2097154 >up;"
        "$SCAN ones.bin --type u8 | cmp - up && $SCAN ones.bin --type u8 --reverse | tac | cmp - up &&"
        "$SCAN ones.bin --type u8 --segment-length 1000000 --totals - | tail -n 5",
        "97153 97154 1000000 1000000 97154");
    CHECK_PRINTS("$SCAN ones.bin --type u8 --op max -o flat.npy; seq -s, 1048577 >row; cat row row >rows;"
                 "LC_ALL=C sed '1s/(2097154,), }  /(2, 1048577), }/' flat.npy | $SCAN --axis 1 | cmp - rows",
                 "");
}

TEST(a_stream_may_write_to_its_own_input)
{
    use_real_engine();
    CHECK_PRINTS(
        "head -c 6000000 /dev/zero | tr '\\0' '\\1' >a.bin; cp a.bin b.bin; set -- --type u8 --out-type u32;"
        "$SCAN a.bin $@ -o a.bin && $SCAN b.bin $@ --out-format raw 1<>b.bin && cmp a.bin b.bin &&"
        "tail -c 4 a.bin | $SCAN --format raw --type u32",
        "6000000");
}

TEST(npy_of_an_open_length_goes_wherever_a_descriptor_stands)
{
    use_shared_daemon();
    CHECK_PRINTS(
        "seq 3 | $SCAN --op max -o a.bin; seq 3 | $SCAN -o a.npy; { echo x; cat a.npy; echo y; } >want;"
        "go() { echo x; cat a.bin | $SCAN --format raw --type i64 --out-format npy; echo y; };"
        "go >placed; go >>appended; go | cat >piped; for f in placed appended piped; do cmp $f want; done",
        "");
    CHECK_PRINTS("$REDUCE --format raw --type i64 --init 5", "5");
    CHECK_PRINTS("cat a.bin | $SCAN --format raw --type i64 --heads a.bin --segments-type i64", "1 2 3");
}

TEST(records_stream_and_a_bad_one_is_named_by_its_place_in_the_file)
{
    use_real_engine();
    CHECK_PRINTS(
        "echo '#include <stdint.h>\ntypedef struct { int8_t most; int32_t sum; } r;"
        " r combine(r a, r b) { return (r){a.most > b.most ? a.most : b.most, a.sum + b.sum}; }' >r.c;"
        "head -c 2200000 /dev/zero | tr '\\0' '\\2' | $SCAN --format raw --type u8 --op max -o a.npy;"
        "LC_ALL=C sed -i '1s/(2200000,), }  /(1100000, 2), }/' a.npy;"
        "$SCAN a.npy --op-file r.c -o b.npy --totals - && $REDUCE b.npy --op-file r.c | cut -d, -f1",
        "2,2200000 2");
    CHECK_REFUSES("{ head -c -2 a.npy; printf '\\310\\0'; } | $REDUCE --op-file r.c", 1,
                  "element 1099999: 200 does not fit");
}

TEST(a_stream_of_the_wrong_length_is_refused)
{
    use_real_engine();
    CHECK_PRINTS("head -c 2097152 /dev/zero | $SCAN --format raw --type u8 --op max -o a.npy; echo old >out",
                 "");
    CHECK_REFUSES("head -c -1 a.npy | $SCAN -o out --out-format raw", 1,
                  "2097152 bytes of data, and has 2097151");
    CHECK_REFUSES("head -c 1048704 a.npy | $REDUCE -o out", 1, "cut off");
    CHECK_REFUSES("head -c -1 a.npy | $SCAN --reverse -o out", 1, "cut off");
    CHECK_REFUSES("{ cat a.npy; echo; } | $REDUCE -o out", 1, "too long");
    CHECK_REFUSES("cat a.npy /dev/zero | $SCAN --reverse -o out", 1, "too long");
    CHECK_REFUSES("head -c 2097153 /dev/zero | $REDUCE --format raw --type i16 -o out", 1,
                  "2097153 bytes are not a whole number of i16");
    CHECK_PRINTS("cat out", "old");
}

TEST(what_neither_streams_nor_fits_is_refused_at_once)
{
    use_shared_daemon();
    CHECK_REFUSES("seq 4 | $SCAN -o a.npy;"
                  "LC_ALL=C sed 's/(4,), } \\{15\\}/(40000000000000, 9), }/' a.npy | $SCAN --axis 0",
                  1, "GiB of memory");
    CHECK_REFUSES("seq 20000 >a.txt; truncate -s 8T a.txt; $SCAN a.txt", 1, "text does not stream");
}

TEST(other_binary_files_are_refused_by_name)
{
    use_shared_daemon();
    CHECK_REFUSES("printf 'PK\\3\\4\\0\\0' >a.npz; $SCAN a.npz", 1, "unzip -p");
    CHECK_REFUSES("printf '\\37\\213\\10\\0' >a.npy; $SCAN a.npy", 1, "gzip -dc");
    CHECK_REFUSES("printf '\\3757zXZ\\0' | $SCAN", 1, "xz -dc");
    CHECK_REFUSES("printf '\\211HDF\\r\\n' | $SCAN", 1, "HDF5");
    CHECK_REFUSES("seq 3 | $SCAN --format npy", 1, "magic is missing");
    CHECK_PRINTS("printf '\\37\\213' | $SCAN --format raw --type u8", "31 170");
}

TEST(a_reduce_in_reverse_folds_the_last_element_first)
{
    use_real_engine();
    write_hash_operator(false);
    CHECK_PRINTS("seq 2 | $REDUCE --op-file hash.c; seq 2 | $REDUCE --op-file hash.c --reverse", "33 63");
}
