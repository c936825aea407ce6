/* The integers of a text are exact: no result wraps unless a type was named, and a gap makes no float. */
#include "tests/e2e/scanctl.h"

#define MAX "9223372036854775807"
#define MIN "-9223372036854775808"

TEST(scanctl_refuses_a_result_that_does_not_fit_a_type_that_nobody_named)
{
    use_real_engine();
    CHECK_REFUSES("yes 1700000000000000000 | head -n 6 | $REDUCE", 1,
                  "standard input: a sum of about 1.02e+19 does not fit i64; give --type f64");
    CHECK_REFUSES("seq 21 | $REDUCE --op prod", 1,
                  "a product of about 5.11e+19 does not fit i64; give --type f64");
    CHECK_REFUSES("seq 200 | $REDUCE --op prod", 1, "does not fit i64, nor any other --type");
    CHECK_REFUSES("echo 4294967296 4294967296 | $REDUCE --op prod", 1, "--type f64");
    CHECK_REFUSES("echo " MIN " -1 | $REDUCE --op prod", 1, "--type f64");
    CHECK_REFUSES("echo " MIN " -1 | $REDUCE", 1, "--type f64");
    CHECK_REFUSES("echo 1 | $REDUCE --init " MAX, 1, "--type f64");
    CHECK_REFUSES("echo " MAX " 1 -1 | $SCAN -o a.npy || { ls a.npy 2>/dev/null; exit 1; }", 1, "--type f64");
    CHECK_REFUSES("echo -1 1 " MAX " | $SCAN --reverse", 1, "--type f64");
    CHECK_REFUSES("echo " MAX " 1 | $SCAN --exclusive --totals -", 1, "--type f64");
    CHECK_REFUSES("echo -5 0 " MAX " 1 | $REDUCE --segment-length 2", 1, "--type f64");
    CHECK_REFUSES("printf '" MAX ",-1\\n1,0\\n' | $REDUCE --axis 0", 1, "--type f64");
    CHECK_REFUSES("echo " MAX ",,1 | $REDUCE --skip-nan", 1, "--type f64");
    CHECK_REFUSES("(seq -f %g,1 70000; echo 70000," MAX ") | $REDUCE --key-column 1", 1, "--type f64");
}

TEST(scanctl_rounds_no_integer_on_its_way_into_an_exact_job)
{
    use_real_engine();
    CHECK_PRINTS("echo 1 2 6 | $REDUCE --exact --op mean", "3");
    CHECK_REFUSES("echo 9007199254740993 1 | $REDUCE --exact --op mean", 1, "would be rounded to f64");
    CHECK_REFUSES("echo 9007199254740993 0.5 -9007199254740992 | $REDUCE --exact", 1, "give --type f64");
    CHECK_PRINTS("echo 9007199254740993 0.5 -9007199254740992 | $REDUCE --exact --type f64", "0.5");
}

TEST(scanctl_cuts_no_column_of_decimal_commas_in_two_where_it_needs_no_axis)
{
    use_real_engine();
    CHECK_PRINTS(
        "printf 'Preis\\n1,5\\n2,25\\n' >t; echo 0 1 >mask; scanctl select t --mask mask --separator none",
        "Preis 2,25");
    CHECK_REFUSES("scanctl select t --mask mask", 1, "'1,5' may be one number; if so give --separator none");
    CHECK_REFUSES("$REDUCE t --axis all", 1, "'1,5' may be one number");
}

TEST(scanctl_gives_every_result_that_fits)
{
    use_real_engine();
    CHECK_PRINTS("echo 9223372036854775806 1 | $SCAN", "9223372036854775806 " MAX);
    CHECK_PRINTS("echo -" MAX " -1 | $REDUCE", MIN);
    CHECK_PRINTS("echo " MAX " " MAX " -" MAX " -3 | $REDUCE", "9223372036854775804");
    CHECK_PRINTS("echo " MAX " 1 | $SCAN --exclusive", "0 " MAX);
    CHECK_PRINTS("echo " MAX " 1 -1 | $SCAN --reverse", MAX " 0 -1");
    CHECK_PRINTS("echo " MAX " 1 | $REDUCE --init -1", MAX);
    CHECK_PRINTS("printf 'a," MAX "\\nb,1\\n' | $REDUCE --key-column 1", "a," MAX " b,1");
    CHECK_PRINTS("printf '" MAX ",-1\\n1,0\\n' | $REDUCE --axis 1", "9223372036854775806 1");
    CHECK_PRINTS("echo 0 0 1 2 >o; echo " MAX " 1 | $SCAN --offsets o --totals -", MAX " 1 0 " MAX " 1");
    CHECK_PRINTS("seq 20 | $REDUCE --op prod", "2432902008176640000");
    CHECK_PRINTS("echo -4294967296 2147483648 | $REDUCE --op prod", MIN);
    CHECK_PRINTS("seq 1000 -1 0 | $REDUCE --op prod; seq 0 20000 | $SCAN --op prod | uniq", "0 0");
}

TEST(scanctl_wraps_in_a_type_that_was_named)
{
    use_real_engine();
    CHECK_PRINTS("for o in type acc-type out-type; do echo " MAX " 1 | $REDUCE --$o i64; done",
                 MIN " " MIN " " MIN);
    CHECK_PRINTS("echo " MAX " 1 | $REDUCE --type u64", "9223372036854775808");
}

TEST(scanctl_passes_over_gaps_among_integers_with_every_operator)
{
    use_real_engine();
    CHECK_PRINTS("for op in sum min max and or xor any all count argmin argmax; do"
                 " echo NA,9007199254740993,,9007199254740992,nan,9007199254740995 | $REDUCE --skip-nan --op "
                 "$op; done",
                 "27021597764222980 9007199254740992 9007199254740995 9007199254740992 9007199254740995 "
                 "9007199254740994 1 1 3 3 5");
    CHECK_PRINTS("echo 3037000499,,3037000499 | $SCAN --skip-nan --op prod",
                 "3037000499 3037000499 9223372030926249001");
    CHECK_PRINTS("echo ,0,,0 | $REDUCE --skip-nan --op logsumexp --out-type f32", "0.6931472");
    CHECK_PRINTS(
        "echo ,0,NA | $SCAN --skip-nan --op all; echo ,256,NA | $SCAN --skip-nan --op count --out-type i8",
        "1 0 0 0 1 1");
    CHECK_PRINTS("echo 1,,2 | $SCAN --skip-nan -o a.npy; grep -ao '<i8' a.npy", "<i8");
    CHECK_PRINTS("printf '1,\\n,2\\n3,4\\n' | $SCAN --skip-nan --axis 0 --header none", "1,0 1,2 4,6");
}

TEST(scanctl_never_takes_a_gap_for_a_value)
{
    use_real_engine();
    CHECK_PRINTS("echo ," MAX ",," MIN " | $SCAN --skip-nan --op argmin", "-1 1 1 3");
    CHECK_PRINTS("echo ,0,,0 | $SCAN --skip-nan --op argmax --type u8", "-1 1 1 1");
    CHECK_PRINTS(
        "printf 'a,\\nb,-5\\n' >t; for op in min max; do $REDUCE t --key-column 1 --skip-nan --op $op; done",
        "a,inf b,-5 a,-inf b,-5");
    CHECK_PRINTS("echo " MAX ",NA | $SCAN --skip-nan --op min", MAX " " MAX);
    CHECK_PRINTS("for t in i32 u64 f32; do echo 7,,5 | $SCAN --skip-nan --op min --out-type $t; done",
                 "7 7 5 7 7 5 7 7 5");
    CHECK_PRINTS("echo 200,,100 | $REDUCE --skip-nan --type u8", "300");
}
