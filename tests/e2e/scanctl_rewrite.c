/* scanctl scan --append and --fill, which write a table back as it came. */
#include "tests/e2e/scanctl.h"

/* Byte for byte. */
static void check_rewritten(const char *table, const char *options, const char *want)
{
    char script[256], got[1024] = "";
    command_write_file("t", table, strlen(table));
    snprintf(script, sizeof script, "$SCAN t %s -o t", options);
    CHECK_PRINTS(script, "");
    command_read_file("t", got, sizeof got - 1);
    CHECK(strcmp(got, want) == 0, "%s gave\n%s\nand not\n%s", options, got, want);
}

TEST(scanctl_appends_a_column_for_each_result)
{
    use_real_engine();
    check_rewritten("k,x\na,1\nb,5\na,2\n", "--group-column k --append sofar",
                    "k,x,sofar\na,1,1\nb,5,5\na,2,3\n");
    check_rewritten("x,y\n1,10\n2,20\n", "--column y --column x --append Y2 --append X2",
                    "x,y,Y2,X2\n1,10,10,1\n2,20,30,3\n");
    check_rewritten("x,y\n1,10\n", "--append a --append b", "x,y,a,b\n1,10,1,10\n");
    check_rewritten("1 2\n3 4\n", "--axis 1 --append a --append b", "1 2 1 3\n3 4 3 7\n");
    check_rewritten("k,x\n", "--column x --append s", "k,x,s\n");
    check_rewritten("k,x\na,\nb,2\n", "--column x --skip-nan --op min --append s", "k,x,s\na,,inf\nb,2,2\n");
    CHECK_PRINTS(
        "echo 'typedef struct { int lo, hi; } r; r load(int x) { return (r){x, x}; } r combine(r a, r b) "
        "{ return (r){a.lo < b.lo ? a.lo : b.lo, a.hi > b.hi ? a.hi : b.hi}; }' >range.c",
        "");
    check_rewritten("x\n3\n1\n4\n", "--op-file range.c --append lo --append hi",
                    "x,lo,hi\n3,3,3\n1,1,3\n4,1,4\n");
}

TEST(scanctl_appends_without_touching_the_rest_of_the_file)
{
    use_real_engine();
    check_rewritten("\ufeffReport\r\n\r\nk, x\r\n\"a\r\n\"\"b\"\"\", 01\r\n# note\r\n\r\nc,\"2\"\r\nTotal,3",
                    "--column x --footer 1 --append 'so, far'",
                    "\ufeffReport\r\n\r\nk, x,\"so, far\"\r\n\"a\r\n\"\"b\"\"\", 01,1\r\n# "
                    "note\r\n\r\nc,\"2\",3\r\nTotal,3\r\n");
    check_rewritten("sep=|\nk|x|\n-|kg|\na|1|\nb|2|\n", "--column x --header 2-3 --append s",
                    "sep=|\nk|x|s|\n-|kg|\na|1|1|\nb|2|3|\n");
    check_rewritten("k,x,note\na,1,\nb,2,\n", "--column x --append s", "k,x,note,s\na,1,,1\nb,2,,3\n");
    check_rewritten("# t x\n1  5\n2  6\n", "--column x --append 'so far'",
                    "# t x \"so far\"\n1  5 5\n2  6 11\n");
    check_rewritten("\"x\"\t\"y\"\n\"r\"\t1\t2\n\"s\"\t3\t4\n", "--column y --append s",
                    "\"x\"\t\"y\"\ts\n\"r\"\t1\t2\t2\n\"s\"\t3\t4\t6\n");
}

TEST(scanctl_appends_numbers_with_the_decimal_mark_of_the_table)
{
    use_real_engine();
    check_rewritten("k;x\na;1,5\nb;1.000,25\n", "--column x --append s",
                    "k;x;s\na;1,5;1,5\nb;1.000,25;1001,75\n");
    check_rewritten("k;x\na;1.5\n", "--column x --append s", "k;x;s\na;1.5;1.5\n");
    check_rewritten("k;x\na;1\nb;2\n", "--column x --op mean --append s", "k;x;s\na;1;1\nb;2;1,5\n");
    check_rewritten("k,x\na,\"1,5\"\n", "--column x --append s", "k,x,s\na,\"1,5\",\"1,5\"\n");
    check_rewritten("x\n1,5\n2\n", "--decimal , --append s", "x;s\n1,5;1,5\n2;3,5\n");
    check_rewritten("x\n1,234.5\n2\n", "--separator none --append s", "x,s\n\"1,234.5\",1234.5\n2,1236.5\n");
}

/* They are changed only in another file, and with a note. */
static void check_formulas(const char *table, const char *options, const char *want, const char *count)
{
    char script[256];
    command_write_file("t", table, strlen(table));
    command_write_file("old", table, strlen(table));
    command_write_file("want", want, strlen(want));
    snprintf(script, sizeof script, "%s -o t", options);
    CHECK_REFUSES(script, 1, "give --verbatim");
    snprintf(
        script, sizeof script,
        "cmp t old && %s 2>note | cmp - want && grep -e --verbatim note | grep -o '[0-9]* cell' | head -n 1",
        options);
    CHECK_PRINTS(script, count);
}

TEST(scanctl_keeps_formulas_as_text_and_never_changes_them_in_silence)
{
    static const char table[] = "k,x\n=1+2,-1\n# see,@it,too\n\"+a,b\",2\n";
    use_real_engine();
    check_formulas(table, "$SCAN t --column x --append =s",
                   "k,x,'=s\n'=1+2,-1,-1\n# see,'@it,too\n\"'+a,b\",2,1\n", "3 cell");
    check_rewritten(table, "--column x --append =s --verbatim",
                    "k,x,=s\n=1+2,-1,-1\n# see,@it,too\n\"+a,b\",2,1\n");
    check_formulas("k,x\n\" a;b\",1\na;=b,2\n", "$SCAN t --column x --append s",
                   "k,x,s\n\" a;b\",1,1\n\"a;=b\",2,3\n", "1 cell");
    check_formulas("k,x\n=a,1\n,2\n", "$SCAN t --column k --fill", "k,x\n'=a,1\n'=a,2\n", "1 cell");
    CHECK_PRINTS("printf '2\\n0\\n' >index", "");
    check_formulas("k,x\n=a,1\n@b,2\nc,3\n", "$TAKE t --index index", "k,x\nc,3\n'=a,1\n", "1 cell");
}

TEST(scanctl_refuses_to_append_what_does_not_fit_and_loses_nothing)
{
    use_shared_daemon();
    CHECK_REFUSES("printf 'x,y\\n1,2\\n3,4\\n' >t; cp t old; $SCAN t --append s -o t", 1,
                  "the result has 2 columns, but --append names 1");
    CHECK_REFUSES("$SCAN t --column x --append Y -o t", 1, "two columns would be named 'Y'");
    CHECK_REFUSES("$SCAN t --append s --append s", 1, "two columns would be named 's'");
    CHECK_REFUSES("$SCAN t --column x --append s -o s.npy", 2, "--append writes a table of text");
    CHECK_REFUSES("$SCAN t --column x --append s --ragged", 2, "--ragged does not go with --append");
    CHECK_REFUSES("$SCAN t --column x --append s --totals t", 1, "would lose its other columns");
    CHECK_REFUSES("$SCAN t --column x --append s --encoding windows-1252 -o t", 1, "would lose its encoding");
    CHECK_REFUSES("printf 'k,x\\n\\351,1\\n' | $SCAN --column x --append \u00e9", 1, "give --encoding");
    CHECK_REFUSES("echo 1234567 >v.bin; $SCAN v.bin --type i64 --append s", 1,
                  "--append is for tables of text");
    CHECK_PRINTS("cmp t old", "");
}

TEST(scanctl_fills_gaps_with_the_text_of_the_last_cell)
{
    static const char table[] = "k,id,who\na,,\"x, y\"\nb,12345678901234567891,\na,007,NA\nb,nan,-\na,,z\n";
    use_real_engine();
    check_rewritten(table, "--fill --column id",
                    "k,id,who\na,,\"x, y\"\nb,12345678901234567891,\na,007,NA\nb,007,-\na,007,z\n");
    check_rewritten(table, "--fill --group-column k --missing -",
                    "k,id,who\na,,\"x, y\"\nb,12345678901234567891,\na,007,\"x, "
                    "y\"\nb,12345678901234567891,-\na,007,z\n");
    check_rewritten("k,x\na,\nb,2\nc,\nd,3\ne,NA\n", "--fill --column x --reverse --append y",
                    "k,x,y\na,,2\nb,2,2\nc,,3\nd,3,3\ne,NA,NA\n");
    check_rewritten("k,v\nOslo,\n7,5\n7,\n", "--fill --column v --group-column k", "k,v\nOslo,\n7,5\n7,5\n");
    check_rewritten("k,v\nOslo,\n7,5\n7,\n", "--fill --column v", "k,v\nOslo,\n7,5\n7,5\n");
    CHECK_REFUSES("printf 'k,v\\nname,kg\\na,5\\n' | $SCAN --fill --column v", 1, "may belong to the header");
    check_rewritten("1\nNA\n\"\"\n4\n", "--fill", "1\n1\n1\n4\n");
    check_rewritten("1,,3,NA,5\n", "--fill", "1,1,3,3,5\n");
    check_rewritten("x,y,z\n1,,3\n", "--fill", "x,y,z\n1,,3\n");
    CHECK_REFUSES("printf 'x\\n1\\n\\n3\\n' | $SCAN --fill", 1, "it has blank lines");
    CHECK_REFUSES("$SCAN t --fill --op max", 2, "--op does not go with --fill");
}

TEST(scanctl_gives_missing_values_to_an_operator_as_nan_if_asked)
{
    use_real_engine();
    CHECK_REFUSES("printf 'k,x\\na,1\\nb,2\\na,\\n' >t; echo 'double combine(double a, double b) { return b "
                  "!= b ? a : b; }' >f.c;"
                  "$SCAN t --group-column k --op-file f.c",
                  1, "with --skip-nan give it to the operator as NaN");
    CHECK_PRINTS("$SCAN t --group-column k --op-file f.c --skip-nan", "1 2 1");
    CHECK_REFUSES("sed s/double/int/g f.c | $SCAN t --column x --op-file - --skip-nan", 1,
                  "the cell is empty");
    CHECK_REFUSES("echo 1234567 >v.bin; $SCAN v.bin --op-file f.c --skip-nan", 2,
                  "only for the missing values of text");
}
