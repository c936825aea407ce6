/* Tables and keys of text, from the command line to the result. tests/unit/table_*.c have the many forms. */
#include "tests/e2e/scanctl.h"

static void write_text(const char *name, const char *text)
{
    command_write_file(name, text, strlen(text));
}

static void write_sales(void)
{
    use_real_engine();
    write_text("t", "Sales\n\ncity;day;n;price\nBern;Mo;1;0,5\nBern;Di;2;1,5\n\nDoe, J;Mo;4;2\n");
}

TEST(scanctl_takes_columns_and_keys_from_a_table)
{
    write_sales();
    CHECK_PRINTS("$SCAN t --column price", "0.5 2 4");
    CHECK_PRINTS("$REDUCE --column n --key-column city <t", "Bern,3 \"Doe, J\",4");
    CHECK_PRINTS("$SCAN t --column 3 --key-column 1 --exclusive --totals -", "0 1 0 3 4");
    CHECK_PRINTS("$SCAN t --column price --column n --key-column city --axis 0", "0.5,1 2,3 2,4");
    CHECK_PRINTS("$REDUCE t --column n --key-column city -o r.npy; $SCAN r.npy", "3 7");
    CHECK_PRINTS("head -n 3 t | $REDUCE --column n --key-column city", "");
    CHECK_PRINTS("$SCAN t --column price --verbose 2>&1 | head -n 1",
                 "scanctl: t: 3 rows of 1 value; separated by semicolons; header on line 3; decimal commas; "
                 "1 title row passed over; 1 blank line passed over");
}

TEST(scanctl_gives_chosen_columns_to_a_record_s_fields)
{
    write_sales();
    write_text("op.c", "typedef struct { double price; int n; } T;\n"
                       "T combine(T a, T b) { return (T){a.price + b.price, a.n + b.n}; }\n");
    CHECK_PRINTS("$REDUCE t --op-file op.c --column price --column n --key-column city",
                 "Bern,2,3 \"Doe, J\",2,4");
    CHECK_REFUSES("$SCAN t --op-file op.c --column n", 1,
                  "chose 1 column, but the operator takes {price, n}");
    CHECK_REFUSES("printf 'n,price\\n1,2\\n' | $SCAN --op-file op.c", 1,
                  "'price' is column 2, but the operator's field 1");
}

TEST(scanctl_takes_keys_of_text_from_a_file)
{
    use_real_engine();
    CHECK_PRINTS("seq 3 >v; printf 'New York\\nNew York\\nRoom 1\\n' | $REDUCE v --keys -",
                 "New York,3 Room 1,3");
    CHECK_PRINTS("echo 7 007 007 >k; $REDUCE v --keys k; $REDUCE v --keys k --segments-type u8",
                 "7,1 007,5 7,6");
    CHECK_PRINTS("printf 'id\\n1\\n1\\n2\\n' | $REDUCE v --keys -", "1,3 2,3");
    CHECK_PRINTS("printf 'who\\na\\nb\\nb\\n' >k; (echo n; seq 3) | $REDUCE --keys k", "a,1 b,5");
    CHECK_REFUSES("$REDUCE v --keys k", 1, "if it has a header or a title");
    CHECK_PRINTS("printf 'a;\\na;\\nb;\\n' | $REDUCE v --keys -", "a,3 b,3");
    CHECK_PRINTS("printf 'a,x\\na,x\\nb,\\n' | $REDUCE v --keys -", "\"a,x\",3 \"b,\",3");
    CHECK_PRINTS("echo New York >k; echo 5 | $REDUCE --keys k", "New York,5");
    CHECK_PRINTS("printf 'a,b\\na,a\\nb,a\\n' >k; printf '1,2\\n3,4\\n5,6\\n' | $SCAN --keys k --axis 0",
                 "1,2 4,4 5,10");
    CHECK_PRINTS("printf '%0300000d\\n' 7 >k; echo 5 | $REDUCE --keys k | tr -s 0", "07,5");
}

TEST(scanctl_notes_once_that_runs_are_not_groups)
{
    write_sales();
    CHECK_PRINTS(
        "$REDUCE t --column n --key-column day 2>notes; cat notes",
        "Mo,1 Di,2 Mo,4 scanctl: note: in t, the key 'Mo' comes back in a later run; to have each key once, "
        "give --group-column in place of --key-column");
    CHECK_PRINTS("echo 7 3 7 3 | $SCAN --segment-length 1 -o k.npy; seq 4 | $SCAN --keys k.npy 2>&1 | grep "
                 "-c \"key '7'\"",
                 "1");
    CHECK_PRINTS("echo b c a a >k; seq 4 | $SCAN --keys k", "1 2 3 7");
}

TEST(scanctl_joins_keys_that_look_the_same_and_notes_those_that_differ_in_case)
{
    use_real_engine();
    write_text("k", "Caf\u00e9\nCafe\u0301\n=x\nCAF\u00c9\n");
    CHECK_PRINTS("seq 4 | $REDUCE --keys k 2>notes; cat notes",
                 "Caf\u00e9,3 '=x,3 CAF\u00c9,4 scanctl: note: in k, the keys 'Caf\u00e9' and 'CAF\u00c9' "
                 "differ only in case; "
                 "if they are one, give --ignore-case");
    CHECK_PRINTS("seq 4 | $REDUCE --keys k --ignore-case --verbatim 2>notes; grep -c 'comes back' notes",
                 "Caf\u00e9,3 =x,3 Caf\u00e9,4 1");
    CHECK_PRINTS("printf 'a,A\\nA,b\\n' >k; printf '1,2\\n3,4\\n' | $SCAN --keys k --axis 0 --ignore-case",
                 "1,2 4,4");
    CHECK_PRINTS("seq -f a%g,1 5000 >t; seq -f A%g,1 5000 >>t; echo a4999,1 >>t;"
                 "$REDUCE t --key-column 1 2>notes | wc -l; grep -o \"'[aA][0-9]*'\" notes",
                 "10001 'a1' 'A1' 'a4999'");
}

TEST(scanctl_notes_totals_among_the_data)
{
    use_real_engine();
    write_text("t", "k,n\nShell,0\nTotal,2\nEni,2\n");
    CHECK_PRINTS("$REDUCE t --column n 2>notes; cut -d, -f2 notes", "4  line 3 looks like a row of totals");
    CHECK_PRINTS("$REDUCE t --column n --footer 0 2>&1", "4");
    CHECK_REFUSES("printf 'k,n\\na,1\\na Total,1\\nb,2\\n' | $REDUCE --column n", 1,
                  "line 3 is the sum of other rows");
    CHECK_PRINTS("printf 'Total,1\\nTotal,2\\n' | $REDUCE --column 2 2>&1", "3");
}

TEST(scanctl_refuses_a_column_of_totals_only_along_the_rows)
{
    use_real_engine();
    write_text("t", "q1,q2,q3,yıl\n1,2,4,7\n5,5,1,11\n");
    CHECK_REFUSES("$REDUCE t --axis 1", 1, "column 'yıl' is the sum of the others");
    CHECK_REFUSES("$REDUCE t --axis all", 1, "choose those with --column");
    CHECK_PRINTS("$REDUCE t --axis 0", "6 7 5 18");
    CHECK_PRINTS("$REDUCE t --axis 1 --column 1 --column 2 --column 3", "7 11");
    CHECK_PRINTS("$REDUCE t --axis 1 --footer 0; echo 1,1,1,1 >>t; $REDUCE t --axis 1", "14 22 14 22 4");
    CHECK_REFUSES("printf 'a,b,Total\\n1,2,3\\n4,5,9\\n' | $REDUCE --axis 1", 1, "column 'Total' is the sum");
    CHECK_PRINTS("printf 'a,b,Mean\\n1,3,2\\n' | $REDUCE 2>notes; cut -d, -f2 notes",
                 "6  'Mean' looks like a column of totals");
}

TEST(scanctl_refuses_a_comment_among_keys)
{
    use_real_engine();
    CHECK_REFUSES("printf 'colour\\n#red\\nblue\\n' >k; printf 'n\\n1\\n2\\n' | $REDUCE --keys k", 1,
                  "k: line 2 may be a comment or a row");
    CHECK_PRINTS("printf '# colour\\n\"#red\"\\nblue\\n' >k; seq 2 | $REDUCE --keys k", "\"#red\",1 blue,2");
}

TEST(scanctl_asks_for_the_encoding_only_of_text_that_is_not_utf8)
{
    use_real_engine();
    CHECK_REFUSES("printf '1\\n2\\200\\n' | $SCAN", 1, "so first give --encoding");
    CHECK_REFUSES("printf 'a,\\314\\n1,2\\n' | $SCAN --column b", 1, "so first give --encoding");
    CHECK_PRINTS("printf '1\\n%039dé\\n' 0 | $SCAN 2>&1 | grep -c -e --encoding -e '.xc3' || :", "0");
    CHECK_PRINTS("seq 2 | iconv -t UTF-16LE | $SCAN --encoding utf-16le", "1 3");
}

TEST(scanctl_says_which_option_a_table_needs)
{
    write_sales();
    CHECK_REFUSES("$SCAN t --column prize", 1, "(did you mean 'price'?); line 3 has: city, day, n, price");
    CHECK_REFUSES("printf 'a,b\\n1,5\\n2,5\\n' | $SCAN", 1, "--axis all, or one --column (a, b)\n");
    CHECK_REFUSES("printf '1,5\\n2,5\\n' | $SCAN", 1,
                  "(1 to 2); if the commas are part of the numbers, give --decimal , for decimals\n");
    CHECK_REFUSES("echo 'int combine(int a, int b) { return a; }' >op.c; printf 'k,v\\n,1\\n' | $SCAN "
                  "--key-column k --op-file op.c",
                  1, "the key is empty; fill it\n");
    CHECK_REFUSES("printf '1,2,3\\n4,5,6\\n' | $SCAN", 1, "or one --column (1 to 3)\n");
    CHECK_REFUSES("seq 3 | $SCAN -o a.npy; $SCAN a.npy --column 1", 1, "--column is for tables of text");
    CHECK_REFUSES("$SCAN t --key-column city --keys t", 2, "--key-column and --keys both");
    CHECK_REFUSES("$SCAN t --separator ab", 2, "--separator cannot be 'ab'");
    CHECK_REFUSES("$SCAN t --decimal ';'", 2, "--decimal cannot be ';'");
    CHECK_REFUSES("$SCAN t --header 0", 2, "--header cannot be '0'");
    CHECK_REFUSES("$SCAN t --header 2-1", 2, "--header cannot be '2-1'");
    CHECK_REFUSES("$SCAN t --unit 0", 2, "--unit cannot be '0'");
    CHECK_REFUSES("$SCAN t --unit kg --unit g", 2, "--unit is given twice");
    CHECK_REFUSES("$SCAN t --encoding ansii", 2, "--encoding cannot be 'ansii'");
    CHECK_REFUSES("$SCAN t --ragged", 2, "after a --column");
    CHECK_REFUSES("$SCAN t --footer -1", 2, "--footer cannot be '-1'");
    CHECK_REFUSES("$SCAN t $(seq -f --column=%g 129)", 2, "128 times at most");
}
