/* scanctl's segments and axes. What runs in the simulator sums i64 only, to need few kernels. */
#include "tests/e2e/scanctl.h"

#include "common/util.h"

/* ---- Segments ---- */

TEST(scanctl_cuts_segments_in_four_ways)
{
    use_shared_daemon();
    CHECK_PRINTS("echo 0 2 2 5 >o; echo 0 0 1 0 0 >h; echo 7 7 -3 -3 8 >k", "");
    CHECK_PRINTS("seq 5 | $SCAN --segment-length 2 --totals -", "1 3 3 7 5 3 7 5");
    CHECK_PRINTS("seq 5 | $SCAN --offsets o --exclusive --totals -", "0 1 0 3 7 3 0 12");
    CHECK_PRINTS("seq 5 | $SCAN --heads h --reverse --totals -", "3 2 12 9 5 3 12");
    CHECK_PRINTS("seq 5 | $SCAN --keys k --init 10 --totals -", "11 13 13 17 15 13 17 15");
    CHECK_PRINTS("seq 5 | $REDUCE --keys k", "7,3 -3,7 8,5");
}

TEST(scanctl_reduces_segments_into_any_format)
{
    use_real_engine();
    CHECK_PRINTS("seq 5 >v; $REDUCE v --segment-length 18446744073709551615", "15");
    CHECK_PRINTS("echo 0 2 2 5 | $REDUCE v --offsets - --op max --init 0", "2 0 5");
    CHECK_PRINTS("echo 1 0 0 1 1 | $REDUCE v --heads - --op argmax", "2 0 0");
    CHECK_PRINTS("echo .5 .5 .5 nan nan >k; $REDUCE v --keys k", ".5,6 nan,9");
    CHECK_PRINTS("$REDUCE v --keys k -o r.npy; grep -ao '(.*)' r.npy; $SCAN r.npy", "(2,) 6 15");
    CHECK_PRINTS("$REDUCE v --segment-length 9 -o r.npy; grep -ao '(.*)' r.npy", "(1,)");
    CHECK_PRINTS("$REDUCE v --keys k -o r.bin; $SCAN r.bin --type i64", "6 15");
    CHECK_PRINTS("$SCAN v --keys k -o r; cat r", "1 3 6 4 9");
    CHECK_PRINTS(": >none; for cut in --heads --keys; do $REDUCE $cut none; done; $REDUCE --segment-length 3",
                 "");
    CHECK_PRINTS("echo 0 >o; $REDUCE --offsets o; echo 0 0 0 >o; $REDUCE --offsets o --op prod", "1 1");
}

TEST(scanctl_takes_offsets_heads_and_keys_of_any_suitable_type)
{
    use_real_engine();
    WRITE_NPY("o1.npy", "|u1", false, "(3,)", uint8_t, 0, 130, 200);
    WRITE_NPY("o2.npy", ">i2", true, "(3, 1)", uint8_t, 0, 0, 0, 130, 0, 200);
    WRITE_NPY("o3.npy", "<u4", false, "(3,)", uint32_t, 0, 130, 200);
    command_write_file("o4.bin", (uint16_t[]){0, 130, 200}, 6);
    CHECK_PRINTS("seq 200 >v; echo 0.0 1.3e+02 2.0e+02 >o5; for o in o1.npy o2.npy o3.npy o5 "
                 "'o4.bin --segments-type u16'; do $REDUCE v --offsets $o; done | sort | uniq -c | tr -d ' '",
                 "511585 58515");
    WRITE_NPY("h1.npy", "|b1", false, "(3,)", uint8_t, 0, 0, 1);
    WRITE_NPY("h2.npy", "<f4", false, "(3,)", float, 0, -0.0F, 0.5F);
    WRITE_NPY("h3.npy", "<i2", false, "(1, 3)", int16_t, 1, 0, 256);
    CHECK_PRINTS("seq 3 >v; for h in h?.npy; do $REDUCE v --type u8 --heads $h; done", "3 3 3 3 3 3");
    CHECK_PRINTS("$REDUCE v --keys h1.npy; $REDUCE v --keys h3.npy", "0,3 1,3 1,1 0,2 256,3");
    CHECK_PRINTS("echo 18446744073709551615 18446744073709551614 0 | $REDUCE v --keys - --segments-type u64",
                 "18446744073709551615,1 18446744073709551614,2 0,3");
}

TEST(scanctl_finds_room_for_any_number_of_runs)
{
    enum { COUNT = 200000 };
    static int64_t values[COUNT], scanned[COUNT], totals[COUNT];
    static uint8_t keys[COUNT];
    static char lines[COUNT * 26];
    use_real_engine();
    test_random_bytes(values, sizeof values);
    for (size_t i = 0; i < COUNT; i++)
        keys[i] = (uint8_t)test_random_below(3);
    size_t runs = 0, length = 0;
    for (size_t i = 0; i < COUNT; i++) {
        scanned[i] =
            (int64_t)((uint64_t)values[i] + (i && keys[i] == keys[i - 1] ? (uint64_t)scanned[i - 1] : 0));
        if (i + 1 == COUNT || keys[i + 1] != keys[i]) {
            totals[runs++] = scanned[i];
            length += (size_t)sprintf(lines + length, "%d,%lld\n", keys[i], (long long)scanned[i]);
        }
    }
    write_npy("v.npy", "<i8", false, "(200000,)", values, sizeof values);
    write_npy("k.npy", "|u1", false, "(200000,)", keys, sizeof keys);
    command_write_file("want", lines, length);
    CHECK_PRINTS("$SCAN v.npy --keys k.npy -o s.bin --totals t.bin 2>notes; $REDUCE v.npy --keys k.npy "
                 "2>notes | cmp - want",
                 "");
    check_file("s.bin", scanned, COUNT);
    check_file("t.bin", totals, runs);
}

/* ---- Axes ---- */

TEST(scanctl_scans_a_table_along_either_axis)
{
    use_shared_daemon();
    CHECK_PRINTS("printf '1 2 3\\n4 5 6\\n' >t; $SCAN t --axis 0 --totals -", "1,2,3 5,7,9 5 7 9");
    CHECK_PRINTS("$SCAN t --axis -1 --totals -", "1,3,6 4,9,15 6 15");
    CHECK_PRINTS("$SCAN t --axis all", "1 3 6 10 15 21");
    CHECK_PRINTS("printf '0;1;0\\n0;0;1\\n' >h; $SCAN t --axis=1 --heads h", "1,2,5 4,9,6");
}

TEST(scanctl_keeps_the_shape_and_order_in_npy_and_drops_a_reduced_axis)
{
    use_real_engine();
    WRITE_NPY("f.npy", "<i8", true, "(2, 3)", int64_t, 1, 4, 2, 5, 3, 6);
    CHECK_PRINTS("$SCAN f.npy --axis 1 -o a.npy --totals b.npy; $SCAN f.npy --axis all -o c.npy;"
                 "$REDUCE f.npy --axis all -o d.npy; grep -aoh '(.*)' [a-d].npy; grep -c True a.npy",
                 "(2, 3) (2,) (6,) () 1");
    CHECK_PRINTS("$SCAN a.npy --axis 0; $SCAN d.npy --axis -1 --segment-length 2 --totals -",
                 "1,3,6 5,12,21 21 21");
    write_npy("e.npy", "<i8", true, "(2, 0, 3)", "", 0);
    CHECK_PRINTS("$REDUCE e.npy --axis 1 --op prod; $SCAN e.npy --axis 0; $REDUCE e.npy --axis all",
                 "1,1,1 1,1,1 0");
}

TEST(scanctl_pairs_each_element_with_its_key_whatever_their_orders)
{
    use_real_engine();
    WRITE_NPY("v.npy", "<i8", true, "(2, 3)", int64_t, 1, 4, 2, 5, 3, 6);
    WRITE_NPY("k.npy", "|u1", true, "(2, 3)", uint8_t, 7, 8, 7, 9, 8, 9);
    CHECK_PRINTS("printf '1,2,3\\n4,5,6' >v; printf '7,7,8\\n8,9,9' >k; echo 7 7 8 8 9 9 >flat", "");
    CHECK_PRINTS(
        "for v in v v.npy; do for k in k k.npy; do $SCAN $v --keys $k --axis 1 | xargs; done; done | uniq",
        "1,3,3 4,5,11");
    CHECK_PRINTS(
        "for v in v v.npy; do for k in k k.npy flat; do $REDUCE $v --keys $k --axis all | xargs; done;"
        " done | uniq",
        "7,3 8,7 9,11");
}

TEST(scanctl_gives_the_same_for_c_and_fortran_order_along_every_axis)
{
    enum { A = 7, B = 19, C = 23, COUNT = A * B * C };
    static const size_t steps[] = {COUNT / A, C, 1, 1}, lengths[] = {A, B, C, COUNT};
    static const char *const axes[] = {"0", "-2", "2", "all"};
    static int64_t values[COUNT], transposed[COUNT], scanned[COUNT], totals[COUNT];
    use_real_engine();
    for (size_t i = 0; i < COUNT; i++)
        transposed[(i % C * B + i / C % B) * A + i / C / B] = values[i] = (int32_t)test_random();
    write_npy("c.npy", "<i8", false, "(7, 19, 23)", values, sizeof values);
    write_npy("f.npy", "<i8", true, "(7, 19, 23)", transposed, sizeof transposed);

    for (size_t axis = 0; axis < COUNT_OF(axes); axis++) {
        size_t lines = 0;
        for (size_t i = 0; i < COUNT; i++) {
            size_t position = i / steps[axis] % lengths[axis];
            scanned[i] = values[i] + (position ? scanned[i - steps[axis]] : 0);
            if (position + 1 == lengths[axis])
                totals[lines++] = scanned[i];
        }
        for (const char *order = "cf"; *order; order++) {
            char script[512];
            /* A scan of segments of one element copies a .npy into row-major order. */
            snprintf(script, sizeof script,
                     "job='%c.npy --axis %s'; $SCAN $job -o s.bin --totals t.bin; $REDUCE $job -o r.bin;"
                     "$SCAN $job -o s.npy --totals t.npy; for x in s t; do"
                     " $SCAN $x.npy --axis all --segment-length 1 -o $x.raw;"
                     " cmp $x.raw $x.bin; done",
                     *order, axes[axis]);
            CHECK_PRINTS(script, "");
            check_file("s.bin", scanned, COUNT);
            check_file("t.bin", totals, lines);
            check_file("r.bin", totals, lines);
        }
    }
}

/* ---- Refusals ---- */

TEST(scanctl_refuses_bad_options_for_segments_and_axes)
{
    use_shared_daemon();
    CHECK_REFUSES("$SCAN --axis rows", 2, "--axis cannot be 'rows'");
    CHECK_REFUSES("$SCAN --axis 4294967296", 2, "--axis cannot be");
    CHECK_REFUSES("$SCAN --axis 0 --axis 1", 2, "--axis is given twice");
    CHECK_REFUSES("$SCAN --segment-length 0", 2, "cannot be '0'");
    CHECK_REFUSES("$SCAN --segment-length -4", 2, "cannot be '-4'");
    CHECK_REFUSES("$SCAN --heads h --keys k", 2, "--heads and --keys both");
    CHECK_REFUSES("$SCAN --keys a --keys b", 2, "--keys is given twice");
    CHECK_REFUSES("$SCAN --keys -", 2, "both be standard input");
    CHECK_REFUSES("$SCAN --segments-type u8", 2, "is for the file of");
}

TEST(scanctl_refuses_shapes_that_do_not_fit_naming_the_file)
{
    use_shared_daemon();
    CHECK_PRINTS("printf '1 2 3\\n4 5 6' >t; printf '1,5\\n3,4\\n5,6' >u; seq 6 >v; seq 5 >w", "");
    CHECK_REFUSES("$SCAN t", 1, "t: it is a table of shape (2, 3); give --axis 0");
    CHECK_REFUSES("$SCAN u", 1, "give --decimal , for decimals");
    CHECK_REFUSES("$SCAN t --axis 2", 1,
                  "t: its shape is (2, 3), so there is no axis 2; --axis takes -2 to 1");
    CHECK_REFUSES("$SCAN v --axis -2", 1, "v: its shape is (6,), so there is no axis -2");
    CHECK_REFUSES("$REDUCE u --axis 0 --keys u", 1, "--keys takes a vector of 3 for all lines");
    CHECK_REFUSES("$SCAN t --axis 0 --heads t --totals -", 1, "--heads takes a vector of 2 for all lines");
    CHECK_REFUSES("printf '1 2\\n3 4' | $SCAN t --axis 0 --keys -", 1, "its shape is (2, 2)");
    CHECK_REFUSES("$SCAN v --keys w", 1, "w: its shape is (5,), but that of v is (6,)");
    CHECK_REFUSES("$SCAN t --axis 0 --heads v", 1, "v: its shape is (6,), but that of t is (2, 3)");
    CHECK_REFUSES("$SCAN t --axis all --keys u", 1, "u: its shape is (3, 2), but that of t is (2, 3)");
    CHECK_REFUSES("$SCAN v --offsets t", 1, "t: its shape is (2, 3); offsets are one row or one column");
}

TEST(scanctl_refuses_bad_offsets_heads_and_keys_naming_the_file)
{
    use_shared_daemon();
    WRITE_NPY("f.npy", "<f8", false, "(2,)", double, 0, 3);
    CHECK_REFUSES("seq 3 >v; $SCAN v --heads absent", 1, "absent: cannot open");
    CHECK_REFUSES("$SCAN v --offsets f.npy", 1, "f.npy: it holds f64; save offsets as integers");
    CHECK_REFUSES(": >o; $SCAN v --offsets o", 1, "o: it is empty");
    CHECK_REFUSES("echo 0 1.5 3 >o; $SCAN v --offsets o", 1,
                  "o: line 1, column 2: '1.5' is not a whole number");
    CHECK_REFUSES("echo 1,,2 >k; $SCAN v --keys k --skip-nan", 1, "k: line 1, column 2: the key is empty");
    CHECK_REFUSES("echo a a b >k; $SCAN v --heads k", 1, "k: line 1, column 1: 'a' is not a number");
    CHECK_REFUSES("echo 12 >h.bin; $SCAN v --type u8 --heads h.bin", 1, "give --segments-type");
    CHECK_REFUSES("echo old >out; echo 0 2 1 3 >o; $SCAN v --offsets o -o out --totals -", 1, "o: offsets");
    CHECK_REFUSES("echo 0 2 >o; $SCAN v --offsets o -o out --totals -", 1,
                  "o: offsets[1] is 2, but for a segment count of 1 it is the last");
    CHECK_PRINTS("cat out", "old");
}
