/* How scanctl reads a text of --inits. */
#include "tests/e2e/scanctl.h"

/* The table and the inits are formats for printf(1). */
#define GO_ON(table, inits, options) \
    "printf '" table "' >t; printf -- '" inits "' >i; $REDUCE t --inits i " options
#define BY_K "--group-column k "

TEST(scanctl_reads_back_every_key_that_it_writes)
{
    use_real_engine();
    CHECK_PRINTS("for key in -x =x @h +a \\'=x \\'y -5 '\"#a\"' '\"a;1\"' '\"a\t1\"' '\"1;b\"' '\"a;\"' 'a "
                 "1' 'a|1'; do "
                 "for how in '' --verbatim; do printf 'k,v\\n%s,1\\n' \"$key\" >t; $REDUCE t " BY_K
                 "$how -o i; "
                 "$REDUCE t " BY_K "--inits i --init 0; done; done | sed 's/.*,//' | uniq -c | tr -d ' '",
                 "282");
    CHECK_PRINTS("printf 'k,j,v\\n-x,=y,1\\n' >t; $REDUCE t " BY_K "--group-column j -o i;"
                 "$REDUCE t " BY_K "--group-column j --inits i --verbatim",
                 "-x,=y,2");
    CHECK_REFUSES(GO_ON("k,v\\n-x,1\\n\\047-x,2\\n", "\\047-x,10\\n-x,20\\n", BY_K), 1,
                  "with and without its apostrophe");
    CHECK_PRINTS("$REDUCE t --inits i --verbatim " BY_K, "-x,21 '-x,12");
}

TEST(scanctl_reads_inits_as_utf8_or_else_in_the_encoding_of_the_input)
{
    use_real_engine();
    CHECK_PRINTS(GO_ON("k,v\\n\\304,1\\n", "\\304,5\\n", BY_K "--encoding koi8-r --init 0"), "\u0434,6");
    CHECK_PRINTS(GO_ON("k,v\\n\\304,1\\n", "\u0434,5\\n", BY_K "--encoding koi8-r --init 0"), "\u0434,6");
}

#define SHOP "k,sales,returns\\nA,200,2\\n"

TEST(scanctl_matches_the_columns_of_inits_by_their_names)
{
    use_real_engine();
    CHECK_PRINTS(GO_ON(SHOP, "k,returns,sales\\nA,1,100\\n", BY_K), "A,300,3");
    CHECK_PRINTS(GO_ON(SHOP, "Returns;note;Sales;K\\n1;new;100;A\\n", BY_K), "A,300,3");
    CHECK_PRINTS(GO_ON(SHOP, "# k,returns,sales\\nA,1,100\\n", BY_K), "A,300,3");
    CHECK_PRINTS(GO_ON(SHOP, "k,sales,returns\\nA,100,1\\n", BY_K "--column returns"), "A,3");
    CHECK_PRINTS(GO_ON(SHOP, "returns,sales\\n1,100\\n", "--column sales --column returns --axis 0"),
                 "300 3");
    CHECK_PRINTS(GO_ON(SHOP, "k,sold,back\\nA,100,1\\n", BY_K), "A,300,3");
    CHECK_PRINTS(GO_ON("k,j,v\\na,b,1\\n", "j,k,v\\nb,a,5\\n", BY_K "--group-column j --init 0"), "a,b,6");
    CHECK_PRINTS(GO_ON("k,2023,2024\\nA,1,2\\n", "k,2024,2023\\nA,20,10\\n", BY_K), "A,11,22");
    CHECK_REFUSES(GO_ON(SHOP, "k,returns,sold\\nA,1,100\\n", BY_K), 1, "column 2 has the name of another");
    CHECK_REFUSES(GO_ON(SHOP, "k,returns\\nA,1\\n", BY_K "--column sales"), 1, "the input's, 'returns'");
}

#define AB "k,v\\nA,1\\nB,2\\n"

TEST(scanctl_drops_no_row_of_inits)
{
    use_real_engine();
    CHECK_REFUSES(GO_ON(AB, "A,TBD\\nB,2\\n", BY_K "--init 0"), 1, "line 1 has no number");
    CHECK_REFUSES(GO_ON(AB, "C,TBD\\nB,2\\n", BY_K "--init 0"), 1, "line 1 has no number");
    CHECK_REFUSES(GO_ON(AB, "A\\nB,2\\n", BY_K "--init 0"), 1, "line 1 has no number");
    CHECK_PRINTS(GO_ON(AB, "key,value\\nB,2\\n", BY_K "--init 0"), "A,1 B,4");
    CHECK_PRINTS(GO_ON(AB, "Opening\\n\\nk,v\\nB,2\\n", BY_K "--init 0"), "A,1 B,4");
    CHECK_PRINTS(GO_ON(AB, "k,v\\n", BY_K "--init 5"), "A,6 B,7");
}

TEST(scanctl_makes_no_group_of_the_totals_of_inits)
{
    use_real_engine();
    CHECK_REFUSES(GO_ON(AB, "k,v\\nA,10\\nB,20\\nTotal,30\\n", BY_K), 1, "line 4 is a row of totals");
    CHECK_PRINTS(GO_ON(AB, "k,v\\nA,10\\nTotal,30\\nB,20\\n", BY_K), "A,11 B,22 Total,30");
    CHECK_PRINTS(GO_ON(AB, "A,10\\nB,20\\nTotal,31\\n", BY_K), "A,11 B,22 Total,31");
    CHECK_PRINTS(GO_ON(AB, "A,10\\nB,20\\nC,30\\n", BY_K), "A,11 B,22 C,30");
}

#define RUNS "k,v\\n7,1\\n3,2\\n"

TEST(scanctl_takes_no_key_of_a_run_for_an_init)
{
    use_real_engine();
    CHECK_REFUSES(GO_ON(RUNS, "7,3\\n", "--key-column k"), 1, "leave the keys out");
    CHECK_REFUSES(GO_ON(RUNS, "7,3\\n3,4\\n", "--key-column k"), 1, "leave the keys out");
    CHECK_REFUSES(GO_ON(RUNS, "k,v\\n3,4\\n7,3\\n", "--key-column k"), 1, "leave the keys out");
    CHECK_REFUSES(GO_ON(AB, "A,3\\nB,4\\n", "--key-column k"), 1, "leave the keys out");
    CHECK_PRINTS(GO_ON(RUNS, "7\\n3\\n", "--key-column k"), "7,8 3,5");
}

TEST(scanctl_goes_on_from_fractions_and_infinities_with_all_digits)
{
    use_real_engine();
    CHECK_PRINTS(GO_ON(AB, "A,1.5\\n", BY_K "--init 0.25"), "A,2.5 B,2.25");
    CHECK_PRINTS(GO_ON(AB, "A,1e300\\nB,nan\\n", BY_K), "A,1e+300 B,nan");
    CHECK_PRINTS(GO_ON(AB, "0.5\\n", "--column v --op prod"), "1");
    CHECK_PRINTS(GO_ON("k,v\\nA,9007199254740993\\nB,\\n", "A,inf\\nB,inf\\nC,9007199254740995\\n",
                       BY_K "--op min --skip-nan"),
                 "A,9007199254740993 B,inf C,9007199254740995");
    CHECK_PRINTS(GO_ON(AB, "C,-inf\\n", BY_K "--op max --init -inf"), "A,1 B,2 C,-inf");
    CHECK_PRINTS(GO_ON(AB, "A,-inf\\nB,5\\n", BY_K "--op min"), "A,-inf B,2");
    CHECK_REFUSES(GO_ON("k,v\\nA,9007199254740993\\n", "A,1.5\\n", BY_K), 1,
                  "fractions of --inits; give --type f64");
    CHECK_REFUSES(GO_ON("k,v\\nA,0.5\\n", "A,9007199254740993\\n", BY_K), 1, "would be rounded to f64");
    CHECK_PRINTS("$REDUCE t --inits i --type f64 " BY_K "--op min", "A,0.5");
    CHECK_PRINTS("echo 1.5 | $REDUCE -o i.npy; seq 3 | $REDUCE --inits i.npy", "7.5");
    CHECK_REFUSES("echo 9007199254740993 | $REDUCE -o i.npy; echo 0.5 | $REDUCE --inits i.npy", 1,
                  "9007199254740993 does not fit");
    CHECK_REFUSES(GO_ON(AB, "A,1.5\\nB,2\\n", BY_K "--type i32"), 1, "--inits takes the accumulator's type");
}

TEST(scanctl_blames_the_type_only_for_an_init_that_does_not_fit_it)
{
    use_real_engine();
    CHECK_REFUSES(GO_ON(AB, "A;1.234\\nB;5\\n", BY_K "--decimal ,"), 1,
                  "thousands; --decimal applies only to the input");
    CHECK_PRINTS(GO_ON(AB, "A,\\nB,5\\n", BY_K "2>&1 | sed 's/.*column 2: //'"),
                 "the cell is empty; fill it");
}
