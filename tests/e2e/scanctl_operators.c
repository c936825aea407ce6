/* scanctl with users' operators: --op-file and op check. */
#include "tests/e2e/scanctl.h"

#define PAIRS "printf '0,1\\n1,2\\n2,2\\n3,2\\n' | "

/* Copies examples/operators into the test's folder. */
static void use_examples(void)
{
    CHECK_PRINTS("cp '" SOURCE_FOLDER "'/examples/operators/*.c .", "");
}

TEST(scanctl_reduces_records_by_offsets_from_an_init)
{
    use_shared_daemon();
    use_examples();
    CHECK_PRINTS("echo 0 2 4 >o; " PAIRS "$REDUCE --op-file least.c --offsets o --init 42,42", "0,1 2,2");
}

TEST(scanctl_runs_every_example_operator)
{
    use_real_engine();
    use_examples();
    CHECK_PRINTS("echo 1 nan nan 4 nan | $SCAN --op-file forward_fill.c", "1 1 1 4 4");
    CHECK_PRINTS("printf '7,5\\n3,5\\n4,6\\n9,2' | $SCAN --op-file least.c", "7,5 3,5 3,5 9,2");
    CHECK_PRINTS("printf '1 2 3 4\\n0 1 1 0\\n2 0 0 3' | $SCAN --op-file matrix_product.c",
                 "1,2,3,4 2,1,4,3 4,3,8,9");
    CHECK_PRINTS("echo 8 0 10 | $SCAN --op-file moving_average.c", "8 6 7");
    CHECK_PRINTS("echo 2 6 | $SCAN --op-file mean_variance.c", "2,0 4,4");
}

TEST(scanctl_cuts_records_into_every_form_of_segment)
{
    use_real_engine();
    use_examples();
    CHECK_PRINTS(PAIRS "$SCAN --op-file least.c --segment-length 3 --reverse", "0,1 1,2 2,2 3,2");
    CHECK_PRINTS("echo 0 0 1 0 >h; " PAIRS
                 "$SCAN --op-file least.c --heads h --exclusive --init 9,9 --totals -",
                 "9,9 0,1 9,9 2,2 0,1 2,2");
    CHECK_PRINTS("echo 7 8 8 6 >k; " PAIRS "$REDUCE --op-file least.c --keys k", "7,0,1 8,1,2 6,3,2");
    CHECK_PRINTS("echo 0 0 4 >o; " PAIRS "$REDUCE --op-file least.c --offsets o",
                 "2147483647,2147483647 0,1");
    CHECK_PRINTS("echo 2 6 1 3 | $REDUCE --op-file mean_variance.c --segment-length 2 --init 0,0,0",
                 "4,4 2,1");
}

TEST(scanctl_runs_an_operator_along_any_axis)
{
    use_real_engine();
    use_examples();
    CHECK_PRINTS("printf '2,4\\n6,0' >t; $SCAN t --op-file mean_variance.c --axis 0", "2,0,4,0 4,4,2,4");
    CHECK_PRINTS("$SCAN t --op-file moving_average.c --axis 1 --totals -", "2,2.5 6,4.5 2.5 4.5");
    CHECK_PRINTS("printf '0,5,1,3\\n2,4,3,6' >r; $REDUCE r --op-file least.c --axis 0", "2,4 1,3");
    CHECK_PRINTS("$REDUCE r --op-file least.c --axis all", "1,3");
    CHECK_PRINTS("printf '0,0\\n0,1' >k; $SCAN r --op-file least.c --axis 0 --keys k", "0,5,1,3 2,4,3,6");
}

TEST(scanctl_passes_records_through_npy_and_raw_files)
{
    use_real_engine();
    use_examples();
    CHECK_PRINTS("printf '7,5\\n3,5\\n9,2' | $SCAN --op-file least.c -o a.npy && grep -ao '{.*}' a.npy",
                 "{'descr': [('id', '<i4'), ('value', '<i4')], 'fortran_order': False, 'shape': (3,), }");
    CHECK_PRINTS(
        "$SCAN a.npy --op-file least.c -o b.bin && $SCAN b.bin --type i32 --op max --segment-length 1",
        "7 5 3 5 9 2");
    CHECK_PRINTS("$REDUCE b.bin --op-file least.c", "9,2");
    CHECK_PRINTS("echo 2 4 | $SCAN -o ints.npy; $REDUCE ints.npy --op-file mean_variance.c", "4,4");
    CHECK_REFUSES("$SCAN a.npy", 1, "a.npy: it is a structured array");
    CHECK_REFUSES("$SCAN ints.npy --keys a.npy", 1, "a.npy: it is a structured array");
    CHECK_REFUSES("head -c 20 b.bin >c.bin; $SCAN c.bin --op-file least.c", 1,
                  "{id, value}, which take 8 each");
}

TEST(scanctl_refuses_what_conflicts_with_an_operator_s_file)
{
    use_shared_daemon();
    use_examples();
    CHECK_REFUSES(
        "for o in '--op min' '--type i32' '--acc-type i32' '--out-type i32'; do"
        " $SCAN --op-file least.c $o 2>&1 | grep -q -- \"${o% *} does not go with\" || exit 9; done;"
        "$SCAN --op-file least.c --op sum",
        2, "each picks the operator");
    CHECK_REFUSES("$SCAN --op-file -", 2, "the input and --op-file cannot both be standard input");
    CHECK_REFUSES("$SCAN --op-file absent.c", 1, "absent.c: cannot open");
    CHECK_REFUSES("$SCAN --op-file /dev/zero", 1, "more than 64 KiB");
    CHECK_REFUSES("$SCAN --op-file least.c --init 42", 2,
                  "--init needs 2 numbers, joined by commas, for {id, value}");
    CHECK_REFUSES("$SCAN --op-file least.c --init 1,2,3", 2, "needs 2 numbers");
    CHECK_REFUSES("$SCAN --op-file least.c --init 1,3e9", 2, "'3e9' does not fit i32");
    CHECK_REFUSES("echo 1,2,3 | $SCAN --op-file least.c", 1, "line 1 has 3 cells");
    CHECK_REFUSES("echo 1,2,3,4 | $SCAN --op-file least.c", 1, "its rows have 4 cells");
    CHECK_REFUSES(
        "echo 'int combine(int a, int b) { return b; }' >last.c; echo 1 | $SCAN --op-file last.c --exclusive",
        1, "last.c: --exclusive needs a first value; give --init");
}

TEST(op_check_passes_every_example_however_it_was_saved)
{
    use_examples();
    CHECK_PRINTS("for op in *.c; do scanctl op check $op; done | grep -c 'held in'", "15");
    CHECK_PRINTS("scanctl op check least.c >want; sed 's/$/\\r/' least.c >crlf;"
                 "{ printf '\\357\\273\\277'; cat crlf; } >bom; iconv -t UTF-16 crlf >wide;"
                 "for op in crlf bom wide; do scanctl op check - <$op | cmp - want; done",
                 "");
}

TEST(op_check_shows_the_layouts_and_a_counterexample)
{
    CHECK_PRINTS("echo 'typedef struct { bool b; long n[1]; } T; T load(float x) { return (T){1, {x}}; }"
                 "T combine(T a, T b) { return b; }' >op.c; scanctl op check op.c | head -n 5 | tr -s ' '",
                 "input f32 accumulator a struct of size 16 and alignment 8  at 0 bool b  at 8 i64 n[0] "
                 "output a struct of size 16 and alignment 8");
    CHECK_REFUSES("echo 'int combine(int a, int b) { return a - b; }' >op.c; scanctl op check op.c >out", 1,
                  "op.c: combine does not associate");
    CHECK_PRINTS("set -- $(sed -n 's/.* = //p' out); echo $(($1 - $2 - $3 == $4)) $(($1 - ($2 - $3) == $5))"
                 " $(($4 != $5))",
                 "1 1 1");
    CHECK_REFUSES("echo 'int combine(int a, int b) { return a * b; } int identity(void) { return 0; }' >op.c;"
                  "scanctl op check op.c >out",
                  1, "identity() is not an identity");
}

TEST(op_check_refuses_a_bad_file_and_bad_usage)
{
    CHECK_REFUSES("printf 'int combine(int a, int b)\\n{\\n  while (a);\\n}' >op.c; scanctl op check op.c", 1,
                  "op.c:3:3: 'while'");
    CHECK_REFUSES("scanctl op check run", 1, "run: cannot read");
    CHECK_REFUSES("scanctl op op.c", 2, "scanctl op check FILE");
    CHECK_REFUSES("scanctl op check", 2, "one operator's file");
    CHECK_REFUSES("scanctl op check op.c op.c", 2, "one operator's file");
}
