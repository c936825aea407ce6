/* scanctl's groups, cuts that all lines share, and --inits. */
#include "tests/e2e/scanctl.h"

#define SALES "printf 'shop,day,n,x\\nb,mo,1,10\\na,mo,2,20\\nb,tu,4,40\\nb,mo,8,90\\na,mo,16,170\\n' >t; "

/* ---- Groups ---- */

TEST(scanctl_folds_groups_in_order_of_first_appearance)
{
    use_real_engine();
    CHECK_PRINTS(SALES "$REDUCE t --column n --group-column shop", "b,13 a,18");
    CHECK_PRINTS("$SCAN t --column n --group-column shop --totals -", "1 2 5 13 18 b,13 a,18");
    CHECK_PRINTS("$SCAN t --column n --group-column shop --reverse --exclusive", "12 16 8 0 0");
    CHECK_PRINTS("$REDUCE t --group-column day --group-column shop", "mo,b,9,100 mo,a,18,190 tu,b,4,40");
    CHECK_PRINTS("$SCAN t --column x --column n --group-column shop", "10,1 20,2 50,5 140,13 190,18");
    CHECK_PRINTS("$REDUCE t --column x --column n --group-column shop --axis all", "b,153 a,208");
    CHECK_PRINTS("$REDUCE t --column x --column n --key-column day 2>notes", "mo,30,3 tu,40,4 mo,260,24");
    CHECK_PRINTS("$REDUCE t --column n --group-column shop --op argmax", "b,3 a,4");
    CHECK_PRINTS("head -n 1 t | $REDUCE --column n --column x --group-column shop", "");
    CHECK_PRINTS("head -n 2 t | $REDUCE --group-column shop --group-column day", "b,mo,1,10");
}

TEST(scanctl_takes_groups_from_a_file_of_any_type)
{
    use_real_engine();
    WRITE_NPY("i.npy", "<i8", false, "(3,)", int64_t, INT64_MAX, -1, INT64_MAX);
    WRITE_NPY("f.npy", "<f4", false, "(3,)", float, 0.5F, 2, 0.5F);
    CHECK_PRINTS("seq 3 >v; $REDUCE v --groups i.npy; $REDUCE v --groups f.npy",
                 "9223372036854775807,4 -1,2 0.5,4 2,2");
    CHECK_PRINTS("printf 'New York\\n=1\\nNew York\\n' | $REDUCE v --groups -", "New York,4 '=1,2");
    CHECK_PRINTS("echo 7 07 7 >k; $SCAN v --groups k; $SCAN v --groups k --segments-type u8", "1 2 4 1 3 6");
    CHECK_PRINTS("$REDUCE v --groups f.npy -o r.npy 2>&1; $SCAN r.npy", "4 6");
    CHECK_PRINTS("$REDUCE v --groups i.npy -o r.npy 2>&1 | grep -c 'order of their first appearance'", "1");
}

TEST(scanctl_keeps_the_keys_of_each_group_column_apart)
{
    use_real_engine();
    CHECK_PRINTS(
        "printf 'a,b,n\\nM,m,1\\n\"x,y\",z,2\\nx,\"y,z\",4\\nM,m,9\\n' >t; $REDUCE t --group-column a "
        "--group-column b 2>&1",
        "M,m,10 \"x,y\",z,2 x,\"y,z\",4");
    CHECK_PRINTS(
        "printf 'a,b,n\\np,Caf\u00e9,1\\nP,cafe\u0301,2\\n' >t; $REDUCE t --group-column a --group-column b "
        "--ignore-case",
        "p,Caf\u00e9,3");
    CHECK_PRINTS("$REDUCE t --group-column a --group-column b 2>&1 | grep -c 'differ only in case'", "2");
    CHECK_REFUSES("printf 'a,b,n\\np,,1\\np,q,2\\np,,4\\n' >t; $REDUCE t --group-column a --group-column b",
                  1, "line 2, column 'b': the key is empty");
    CHECK_PRINTS("$REDUCE t --group-column a --group-column b --skip-nan", "p,,5 p,q,2");
}

TEST(scanctl_passes_over_missing_values_in_groups_and_means)
{
    use_real_engine();
    CHECK_PRINTS(
        "printf 'k,n\\na,1\\nb,\\na,NA\\na,2\\n' >t; $REDUCE t --group-column k --skip-nan --op mean",
        "a,1.5 b,nan");
    CHECK_PRINTS("$SCAN t --group-column k --skip-nan --op min", "1 inf 1 1");
    CHECK_PRINTS("printf '\"v\",\"k\"\\n\"\",\"x;y\"\\n\"\",\"Oslo\"\\n' | $REDUCE --column v --group-column "
                 "k --skip-nan",
                 "\"x;y\",0 Oslo,0");
    CHECK_PRINTS("seq 4 | $SCAN --op mean; seq 4 | $SCAN -o v.npy; $REDUCE v.npy --op mean", "1 1.5 2 2.5 5");
    CHECK_REFUSES("$SCAN v.npy --op mean --init 1", 2, "mean takes no --init");
}

TEST(scanctl_keeps_the_integers_of_groups_exact)
{
    use_real_engine();
    CHECK_PRINTS("printf 'k,n,x\\na,9223372036854775806,.5\\nb,5,1\\na,1,1\\n' >t; $REDUCE t --group-column "
                 "k --column n",
                 "a,9223372036854775807 b,5");
    CHECK_REFUSES("$REDUCE t --group-column k", 1, "the integers of column 2 are too large to stay exact");
    CHECK_PRINTS("$REDUCE t --group-column k --type f64", "a,9.223372036854776e+18,1.5 b,5,1");
    CHECK_REFUSES("echo a,1,1 >>t; $SCAN t --group-column k --column n", 1, "does not fit i64");
    CHECK_REFUSES("printf 'k,n,x\\na,99999999,.5\\na,99999999,1\\n' | $REDUCE --group-column k --op prod", 1,
                  "column 2 are too large");
    CHECK_REFUSES("echo a,9223372036854775807 >i; printf 'k,n\\na,1\\n' | $SCAN --group-column k --inits i",
                  1, "does not fit i64");
}

TEST(scanctl_sums_random_groups_as_a_loop_does)
{
    enum { ROWS = 60000, SHOPS = 300, DAYS = 200 };
    static int64_t sums[SHOPS][DAYS], scanned[ROWS];
    static unsigned order[ROWS];
    static char table[ROWS * 32], want[ROWS * 32];
    use_real_engine();
    size_t size = (size_t)sprintf(table, "shop;n;day\n"), groups = 0, wanted = 0;
    for (size_t i = 0; i < ROWS; i++) {
        unsigned shop = (unsigned)test_random_below(SHOPS), day = (unsigned)test_random_below(DAYS);
        unsigned value = 1 + (unsigned)test_random_below(1000000000);
        size += (size_t)sprintf(table + size, "s %u;%u;%u\n", shop, value, day);
        if (!sums[shop][day])
            order[groups++] = shop * DAYS + day;
        scanned[i] = sums[shop][day] += value;
    }
    for (size_t i = 0; i < groups; i++)
        wanted += (size_t)sprintf(want + wanted, "s %u,%u,%lld\n", order[i] / DAYS, order[i] % DAYS,
                                  (long long)sums[order[i] / DAYS][order[i] % DAYS]);
    command_write_file("t", table, size);
    command_write_file("want", want, wanted);
    CHECK_PRINTS(
        "by='--group-column shop --group-column day'; $SCAN t $by -o s.bin; $REDUCE t $by | cmp - want", "");
    check_file("s.bin", scanned, ROWS);
}

TEST(scanctl_refuses_groups_that_do_not_fit)
{
    use_shared_daemon();
    CHECK_REFUSES(SALES "$SCAN t --group-column shop --group-column 1", 1, "names column 1 twice");
    CHECK_REFUSES("$SCAN t --group-column shop --key-column day", 2, "--group-column and --key-column both");
    CHECK_REFUSES("$SCAN t --group-column shop --group-column day --axis 1", 1, "runs down the columns");
    CHECK_REFUSES("$SCAN t --column n --group-column shops", 1, "did you mean 'shop'");
    CHECK_REFUSES("echo a b >k; seq 3 | $SCAN --groups k", 1, "--groups takes one for each element");
    CHECK_REFUSES("printf '1 2\\n3 4\\n5 6\\n' | $SCAN --axis 0 --groups k", 1,
                  "a vector of 3 for all lines along axis 0");
    CHECK_REFUSES("$REDUCE t --group-column shop --group-column day -o t", 1, "would lose its header");
}

/* ---- Cuts along an axis ---- */

TEST(scanctl_prints_a_line_for_each_key_along_any_axis)
{
    use_real_engine();
    CHECK_PRINTS("printf '1 2 3\\n4 5 6\\n' >t; printf 'New York\\nRome\\nNew York\\n' >k; $REDUCE t --axis "
                 "1 --groups k",
                 "New York,4,10 Rome,2,5");
    CHECK_PRINTS(
        "printf 'New York\\nNew York\\nRome\\n' >k; $SCAN t --axis 1 --keys k; $REDUCE t --axis 1 --keys k",
        "1,3,3 4,9,6 New York,3,9 Rome,3,6");
    CHECK_PRINTS("$SCAN t --axis 1 --keys k --totals -", "1,3,3 4,9,6 3,3 9,6");
}

enum { A = 3, B = 10, C = 5, COUNT = A * B * C };

/* Segments are three long, along the axis whose elements are `step` apart. */
static size_t fold_in_threes(const int64_t *values, size_t length, size_t step, const int64_t *inits,
                             int64_t *scanned, int64_t *totals)
{
    const size_t segments = (length + 2) / 3, count = COUNT / length * segments;
    memcpy(totals, inits, count * sizeof *totals);
    for (size_t i = 0; i < COUNT; i++)
        scanned[i] = totals[(i / step / length * segments + i / step % length / 3) * step + i % step] +=
            values[i];
    return count;
}

TEST(scanctl_cuts_every_axis_in_every_way_with_inits)
{
    static const size_t steps[] = {COUNT / A, C, 1}, lengths[] = {A, B, C};
    static const char *const shapes[] = {"(1, 10, 5)", "(3, 4, 5)", "(3, 10, 2)"};
    static const char *const cuts[] = {"--segment-length 3 --inits i.npy",
                                       "--offsets o --inits i.npy",
                                       "--heads h --inits i.npy",
                                       "--keys k --inits i.npy",
                                       "--heads h",
                                       "--groups k"};
    int64_t values[COUNT], transposed[COUNT], inits[COUNT], zeros[COUNT] = {0}, scanned[COUNT], totals[COUNT];
    use_real_engine();
    for (size_t i = 0; i < COUNT; i++) {
        transposed[(i % C * B + i / C % B) * A + i / C / B] = values[i] = (int32_t)test_random();
        inits[i] = (int32_t)test_random();
    }
    write_npy("c.npy", "<i8", false, "(3, 10, 5)", values, sizeof values);
    write_npy("f.npy", "<i8", true, "(3, 10, 5)", transposed, sizeof transposed);
    for (size_t i = 0; i < 3 * COUNT_OF(cuts); i++) {
        const size_t axis = i % 3;
        const char *cut = cuts[i / 3];
        const size_t count = fold_in_threes(values, lengths[axis], steps[axis],
                                            strstr(cut, "inits") ? inits : zeros, scanned, totals);
        write_npy("i.npy", "<i8", false, shapes[axis], inits, count * sizeof *inits);
        char script[640];
        snprintf(
            script, sizeof script,
            "n=%zu; (seq 0 3 $((n - 1)); echo $n) >o; for i in $(seq 0 $((n - 1))); do echo $((i / 3)) >&3; "
            "echo $((i %% 3 == 0)); done >h 3>k; job='--axis %zu %s';"
            "$SCAN c.npy $job -o s.bin --totals t.bin 2>notes; $REDUCE f.npy $job -o r.npy 2>notes;"
            "$SCAN r.npy --axis all --segment-length 1 -o r.bin",
            lengths[axis], axis, cut);
        CHECK_PRINTS(script, "");
        check_file("s.bin", scanned, COUNT);
        check_file("t.bin", totals, count);
        check_file("r.bin", totals, count);
    }
}

/* ---- Inits ---- */

TEST(scanctl_goes_on_from_the_totals_of_the_job_before)
{
    use_real_engine();
    CHECK_PRINTS("printf '1 2\\n3 4\\n' >t; $REDUCE t --axis 0 >i; $SCAN t --axis 0 --inits i", "5,8 8,12");
    CHECK_PRINTS("seq 4 | $SCAN -o v.npy; echo 100 200 | $SCAN v.npy --segment-length 2 --inits -",
                 "101 104 206 216");
    CHECK_REFUSES("seq 3 >i; $SCAN t --axis 0 --inits i", 1, "one for each line, in the shape (2,)");
    CHECK_REFUSES("echo 1 0 1 0 >h; $SCAN v.npy --heads h --inits i", 1, "each of 2 segments, and it has 3");
    CHECK_REFUSES("echo 1 1 1 1 >h; $REDUCE v.npy --heads h --inits i", 1,
                  "each of 4 segments, and it has 3");
    CHECK_REFUSES("echo .5 >i; $SCAN v.npy --inits i", 1, "--inits takes the accumulator's type");
    CHECK_REFUSES("$SCAN v.npy --inits i --init 1", 2, "give one");
    CHECK_REFUSES("echo 1 >i; $SCAN v.npy --inits i -o i", 1, "the file of --inits");
}

TEST(scanctl_finds_the_inits_of_groups_by_their_keys)
{
    use_real_engine();
    CHECK_PRINTS(SALES "printf 'shop,n\\nc,7\\na,100\\nb,200\\n' >i; $SCAN t --column n --group-column shop "
                       "--inits i --totals -",
                 "201 102 205 213 118 b,213 a,118 c,7");
    CHECK_PRINTS(
        "by='--group-column day --group-column shop'; $REDUCE t $by | tac >i; $REDUCE t $by --inits i",
        "mo,b,18,200 mo,a,36,380 tu,b,8,80");
    CHECK_REFUSES("echo a,5 >i; $REDUCE t --column n --group-column shop --inits i", 1,
                  "it lacks the key 'b'");
    CHECK_PRINTS("$REDUCE t --column n --group-column shop --inits i --init 1000", "b,1013 a,23");
    CHECK_REFUSES("$REDUCE t --column n --column x --group-column shop --inits i", 1,
                  "takes 2 numbers after each key");
    CHECK_REFUSES("echo a,6 >>i; $REDUCE t --column n --group-column shop --inits i", 1, "the key 'a' twice");
    WRITE_NPY("k.npy", "<i2", false, "(3,)", int16_t, 5, 3, 5);
    CHECK_PRINTS("printf '3,30\\n5,50\\n' >i; seq 3 | $SCAN --groups k.npy --inits i", "51 32 54");
    CHECK_REFUSES("seq 3 | $SCAN --groups k.npy --inits k.npy", 1, "k.npy: it has no keys");
}
