/* scanctl select, take and repeat on arrays, and what they refuse. */
#include "tests/e2e/scanctl.h"

#define ABOVE "echo 'bool keep(double x) { return x > 2; }' >above.c;"
#define RISES "echo 'typedef struct { float a, b; } T; bool keep(T x) { return x.a < x.b; }' >rises.c;"

TEST(scanctl_selects_takes_and_repeats)
{
    use_shared_daemon();
    CHECK_PRINTS("echo 0 1 0 -2.5 >m; seq 5 8 | $SELECT --mask m", "6 8");
    CHECK_PRINTS("echo 2 0 0 1 >i; echo 10 20 30 | $TAKE --index i", "30 10 10 20");
    CHECK_PRINTS("echo 0 0 3 3 4 4 >o; seq 5 | $REPEAT --offsets o", "2 2 2 4");
    CHECK_PRINTS("seq 4 | $SELECT --mask m --verbose 2>&1 | grep -c 'select of 4 into 2 on the .pu engine'",
                 "1");
}

TEST(scanctl_moves_nothing_without_complaint)
{
    use_real_engine();
    CHECK_PRINTS(": >none; echo 0 >zero; $SELECT --mask none; $TAKE --index none; $REPEAT --offsets zero",
                 "");
    CHECK_PRINTS("$SELECT --mask none --positions; $SELECT zero --mask zero; $TAKE zero --index none", "");
    CHECK_PRINTS("echo 0 0 | $REPEAT zero --offsets - -o r.npy; grep -ao '(.*)' r.npy", "(0,)");
    write_npy("wide.npy", "<i4", false, "(2, 0)", "", 0);
    CHECK_PRINTS("echo 1 1 0 | $TAKE wide.npy --index - -o r.npy; grep -ao '(.*)' r.npy", "(3, 0)");
    write_npy("flat.npy", "<i4", false, "(0, 2)", "", 0);
    CHECK_PRINTS("echo 0 1 3 | $REPEAT flat.npy --offsets - --axis 1 -o r.npy; grep -ao '(.*)' r.npy",
                 "(0, 3)");
    WRITE_NPY("scalar.npy", "<i4", false, "()", int32_t, 7);
    CHECK_PRINTS("echo 0 2 | $REPEAT scalar.npy --offsets -", "7 7");
}

TEST(scanctl_reads_masks_and_indices_in_every_format)
{
    use_real_engine();
    WRITE_NPY("m.npy", "|b1", false, "(3, 1)", uint8_t, 1, 0, 1);
    WRITE_NPY("i.npy", ">u2", false, "(2,)", uint8_t, 0, 2, 0, 0);
    command_write_file("m.bin", (float[]){0.5F, -0.0F, 3}, 12);
    command_write_file("i.bin", (int32_t[]){2, 0}, 8);
    CHECK_PRINTS("seq 7 9 >v; printf 'keep\\r\\nTRUE\\r\\nFalse\\r\\ntrue\\r\\n' >m;"
                 "for m in m m.npy 'm.bin --mask-type f32'; do $SELECT v --mask $m; done",
                 "7 9 7 9 7 9");
    CHECK_PRINTS("printf '# rows\\n2.0e0\\n0\\n' >i; for i in i i.npy 'i.bin --index-type i32'; do $TAKE v "
                 "--index $i; done",
                 "9 7 9 7 9 7");
    CHECK_REFUSES("$SELECT v --mask m.bin", 1,
                  "m.bin: a raw file does not say what it holds; give --mask-type");
    CHECK_REFUSES("$TAKE v --index i.bin", 1, "give --index-type");
}

TEST(scanctl_gives_positions_with_or_without_an_input)
{
    use_real_engine();
    CHECK_PRINTS("echo 0 1 1 >m; $SELECT --mask m --positions; $SELECT --mask - --positions <m", "1 2 1 2");
    CHECK_PRINTS("printf 'a,1\\nb,2\\nc,3\\n' | $SELECT - --mask m --positions -o p.npy; $SCAN p.npy", "1 3");
    CHECK_REFUSES("seq 4 | $SELECT - --mask m --positions", 1,
                  "m: it has 3 values, but standard input has 4");
    CHECK_PRINTS("printf '0 1\\n1 0\\n' >square; $SELECT --mask square --positions --axis all", "1 2");
    CHECK_REFUSES("$SELECT --mask square --positions", 1,
                  "a mask is one row or one column, unless --axis all");
    CHECK_PRINTS(ABOVE "echo 3 1 4 1 5 | $SELECT --op-file above.c --positions", "0 2 4");
}

/* ---- Random arrays ---- */

enum { MOST = 1 << 20 };

/* Writes a random mask, index or offsets to "marks.bin". Returns how many positions they choose. */
static size_t choose(char command, size_t length, int64_t *positions)
{
    int64_t marks[1024] = {0};
    size_t count = 0;
    for (size_t j = 0; j < length; j++) {
        uint64_t copies = test_random_below(command == 'S' ? 2 : 4);
        for (uint64_t k = 0; k < copies; k++)
            positions[count++] = (int64_t)(command == 'T' ? test_random_below(length) : j);
        marks[j + (command == 'R')] = (int64_t)(command == 'R' ? count : copies);
    }
    command_write_file("marks.bin", command == 'T' ? positions : marks,
                       sizeof *marks * (command == 'T' ? count : length + (command == 'R')));
    return count;
}

static void check_random_move(const char *command, const size_t extents[3], int axis, bool fortran)
{
    static uint16_t values[MOST], want[MOST], got[MOST];
    int64_t positions[4096];
    char shape[64], script[512];
    size_t out[3] = {extents[0], extents[1], extents[2]}, size = out[0] * out[1] * out[2] * sizeof *values;
    test_random_bytes(values, size);
    sprintf(shape, "(%d, %d, %d)", (int)out[0], (int)out[1], (int)out[2]);
    write_npy("a.npy", "<f2", fortran, shape, values, size);
    out[axis] = choose(*command, extents[axis], positions);
    size = out[0] * out[1] * out[2] * sizeof *values;
    for (size_t i = 0; i < size / sizeof *values; i++) {
        size_t at[3] = {i / out[2] / out[1], i / out[2] % out[1], i % out[2]};
        at[axis] = (size_t)positions[at[axis]];
        want[i] = values[fortran ? at[0] + extents[0] * (at[1] + extents[1] * at[2])
                                 : at[2] + extents[2] * (at[1] + extents[1] * at[0])];
    }

    /* A .npy result keeps the input's order, so it takes a second command to make it row-major. */
    snprintf(script, sizeof script,
             "rm -f b.* c.*; for o in b.bin b.npy; do $%s i64 a.npy --axis %d -o $o; done;"
             "seq 0 %d | $TAKE b.npy --index - -o c.bin; cmp b.bin c.bin",
             command, axis, (int)out[0] - 1);
    CHECK_PRINTS(script, "");
    CHECK(command_read_file("b.bin", got, sizeof got) == size && memcmp(got, want, size) == 0, "%s: wrong",
          script);
}

/* As f16, the random bits have NaNs of all kinds. */
TEST(scanctl_moves_random_bits_along_every_axis_in_either_order)
{
    static const char *const commands[] = {"SELECT --mask marks.bin --mask-type",
                                           "TAKE --index marks.bin --index-type",
                                           "REPEAT --offsets marks.bin --segments-type"};
    static const size_t shapes[][3] = {{1000, 1, 3}, {7, 67, 5}};
    use_real_engine();
    for (size_t command = 0; command < COUNT_OF(commands); command++)
        for (size_t shape = 0; shape < COUNT_OF(shapes); shape++)
            for (int way = 0; way < 6; way++)
                check_random_move(commands[command], shapes[shape], way / 2, way % 2);
}

/* ---- Records ---- */

TEST(scanctl_moves_structured_records_whole)
{
    use_real_engine();
    write_npy("r.npy", "[('s', '|S3'), ('n', '>i2')]", false, "(2,)", "abc\1\2xyz\3\4", 10);
    CHECK_PRINTS(
        "echo 1 0 | $TAKE r.npy --index - -o t.npy; grep -ao '{.*}' t.npy; tail -c 10 t.npy | tr '\\1-\\4' "
        "1-4; echo",
        "{'descr': [('s', '|S3'), ('n', '<i2')], 'fortran_order': False, 'shape': (2,), } xyz43abc21");
    CHECK_PRINTS("echo 'typedef struct { double n; } T; bool keep(T x) { return x.n > 300; }' >op.c;"
                 "$SELECT r.npy --op-file op.c --out-format raw | tr '\\1-\\4' 1-4; echo",
                 "xyz43");
    CHECK_REFUSES("echo 1 | $TAKE r.npy --index -", 1, "the field 's' is not a number that can be printed");
    CHECK_REFUSES("echo 1 | $TAKE r.npy --index - --type i16", 1, "leave out --type");
    write_npy("p.npy", "[('a', '|u1'), ('b', '<i2')]", false, "(2,)", "\1\2\0\3\4\0", 6);
    CHECK_PRINTS("echo 0 1 3 | $REPEAT p.npy --offsets -", "1,2 3,4 3,4");
    write_npy("big.npy", "[('a', '|u1', (129,))]", false, "(0,)", "", 0);
    CHECK_REFUSES("$TAKE big.npy --index -", 1, "records of 1 to 128 fields, and these have 129");
    write_npy("utf8.npy", "[('\u03bb', '|u1')]", false, "(1,)", "\7", 1);
    CHECK_PRINTS("echo 0 | $TAKE utf8.npy --index - -o u.npy; od -An -j6 -N1 -tu1 u.npy | tr -d ' '; echo 0 "
                 "| $TAKE u.npy --index -",
                 "3 7");
}

TEST(scanctl_prints_what_an_operator_keeps_and_not_its_conversion)
{
    use_real_engine();
    WRITE_NPY("v.npy", "<i8", false, "(2,)", int64_t, 1, 9007199254740993);
    WRITE_NPY("t.npy", "<f8", true, "(3, 2)", double, 0.1, 5, 1, 0.2, 4, 1e10 + 1);
    CHECK_PRINTS(ABOVE RISES "$SELECT v.npy --op-file above.c", "9007199254740993");
    CHECK_PRINTS("echo 1 9007199254740993 2.50 nan | $SELECT --op-file above.c", "9007199254740993 2.50");
    CHECK_PRINTS("$SELECT t.npy --op-file rises.c", "0.1,0.2 1,10000000001");
    CHECK_PRINTS("$SELECT t.npy --op-file above.c --axis all", "5 4 10000000001");
    CHECK_REFUSES("$SELECT t.npy --op-file above.c", 1,
                  "t.npy: its shape is (3, 2), but keep tests one f64 for each row");
    CHECK_PRINTS("printf 'a,b\\n1,0\\n1,16777217\\n' >t; $SELECT t --op-file rises.c", "a,b 1,16777217");
    CHECK_REFUSES("$SELECT t --op-file rises.c -o r.npy", 1, "'16777217' would be rounded to f32");
    CHECK_PRINTS(
        "echo 3 4 2 1 | $SELECT --op-file rises.c --axis all -o r.bin; $SELECT r.bin --op-file rises.c",
        "3,4");
}

/* ---- Refusals ---- */

TEST(scanctl_says_where_an_index_or_an_offset_is_bad)
{
    use_real_engine();
    WRITE_NPY("i.npy", "<i4", false, "(2,)", int32_t, 0, -5);
    WRITE_NPY("u.npy", "<u8", false, "(1,)", uint64_t, UINT64_MAX);
    WRITE_NPY("f.npy", "<f8", false, "(1,)", double, 1);
    CHECK_REFUSES("seq 3 >v; printf 'row\\n0\\n\\n3\\n' >i; $TAKE v --index i", 1,
                  "i: line 4: the index 3 is too large; v has 3 elements, counted from 0");
    CHECK_REFUSES("echo 0 -1 >i; $TAKE v --index i", 1, "i: line 1, column 2: the index -1 is negative");
    CHECK_REFUSES("echo 0 1.5 >i; $TAKE v --index i", 1, "i: line 1, column 2: '1.5' is not a whole number");
    CHECK_REFUSES("$TAKE v --index i.npy", 1, "i.npy: element 1: the index -5 is negative");
    CHECK_REFUSES("$TAKE v --index u.npy", 1, "the index 18446744073709551615 is too large");
    CHECK_REFUSES("$TAKE v --index f.npy", 1, "f.npy: it holds f64; save indices as integers");
    CHECK_REFUSES("echo 2 0 1 >o; $REPEAT v --offsets o", 1,
                  "o: it has 3 offsets, but v has 3 elements; --offsets takes one more");
    CHECK_REFUSES("echo 1 2 3 4 >o; $REPEAT v --offsets o", 1,
                  "column 1: the offset 1 is the first; offsets start at 0");
    CHECK_REFUSES("echo 0 2 1 4 >o; $REPEAT v --offsets o", 1,
                  "column 3: the offset 1 is less than the one before");
    CHECK_REFUSES("echo 0 1 2 -3 >o; $REPEAT v --offsets o", 1, "the offset -3 is negative");
    CHECK_REFUSES("echo 0 1 2 4611686018427387904 >o; $REPEAT v --offsets o", 1,
                  "o: it makes a result of length 4611686018427387904, which needs");
}

TEST(scanctl_refuses_options_that_do_not_suit_a_move)
{
    static const char *const cases[][2] = {
        {"$SELECT", "select needs --mask FILE, or an --op-file"},
        {"$TAKE", "take needs --index"},
        {"$REPEAT", "repeat needs --offsets"},
        {"$SELECT --mask m --op-file o", "--mask does not go with --op-file"},
        {"$SELECT --mask m --mask m", "--mask is given twice"},
        {"$SELECT --mask -", "the input and --mask cannot both be standard input"},
        {"$SELECT --op-file o --mask-type u8", "--mask-type is for the file of --mask"},
        {"$SELECT --op-file o --axis 1", "--axis 1 does not go with --op-file"},
        {"$SELECT --mask m --positions --column a", "--column is for the input, and not for the mask"},
        {"$SELECT --mask m --offsets o", "--offsets is for scan, reduce and repeat, not select"},
        {"$TAKE --index i --out-type f32", "--out-type is for scan and reduce, not take"},
        {"$TAKE --index i --skip-nan", "--skip-nan is for scan and reduce, not take"},
        {"$REPEAT --offsets o --positions", "--positions is for select, not repeat"},
        {"$SCAN --mask m", "--mask is for select, not scan"},
    };
    use_shared_daemon();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_REFUSES(cases[i][0], 2, cases[i][1]);
    CHECK_REFUSES(ABOVE "$SCAN --op-file above.c", 1, "above.c: scan needs a function combine");
    CHECK_REFUSES("echo 'int combine(int a, int b) { return b; }' >last.c; $SELECT --op-file last.c", 1,
                  "last.c: select needs a test");
}
