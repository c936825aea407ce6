/* No output destroys what the job does not write back. */
#include "tests/e2e/scanctl.h"

TEST(scanctl_does_not_write_a_table_over_itself_without_the_rest_of_it)
{
    use_real_engine();
    CHECK_REFUSES("printf 'a,b\\nx,1\\ny,2\\n' >t; $SCAN t --column b -o t", 1,
                  "t: it is the input, and would lose its other columns");
    CHECK_REFUSES("ln -s t link; $SCAN --key-column a --totals link <t", 1, "would lose its other columns");
    CHECK_REFUSES("$REDUCE t --column b 1<>t", 1, "would lose its other columns");
    CHECK_PRINTS("cat t", "a,b x,1 y,2");
    CHECK_PRINTS("$REDUCE t --column b >>t; tail -n 1 t", "3");
    CHECK_REFUSES("seq 3 >t; $SCAN t --footer 1 -o t", 1, "would lose its titles or footer");
    CHECK_PRINTS("printf 'x,1\\nx,2\\n' >t; $REDUCE t --key-column 1 -o t; cat t", "x,3");
    CHECK_PRINTS("seq 2 >t; $SCAN t --column 1 -o t; cat t", "1 3");
    CHECK_REFUSES("printf 'n\\n1\\n2\\n' >t; $SCAN t --column n -o t", 1, "would lose its header");
    CHECK_REFUSES("printf 'a,b\\n1,2\\n3,4\\n' >t; $SCAN t --axis 0 -o t", 1, "would lose its header");
    CHECK_REFUSES("printf '# m\\n1\\n2\\n' >t; $SCAN t -o t", 1, "would lose its comments");
    CHECK_REFUSES("printf '1\\n# m\\n2\\n' >t; $SCAN t -o t", 1, "would lose its comments");
    CHECK_REFUSES("printf '1\\n2\\n# m' >t; $REDUCE t -o t", 1, "would lose its comments");
    CHECK_PRINTS("cat t; echo", "1 2 # m");
    CHECK_PRINTS("printf '1,2,\\n3,4,\\n' >t; $SCAN t --axis 0 -o t; cat t", "1,2 4,6");
    CHECK_REFUSES("$SCAN t >t", 1, "the shell's > has emptied it");
}

TEST(scanctl_does_not_write_records_over_themselves_without_their_other_fields)
{
    use_real_engine();
    CHECK_PRINTS("echo 'typedef struct { int a, b; } T; T combine(T x, T y) { return y; }' >two.c; sed 's/a, "
                 "b/b/' two.c >one.c;"
                 "echo 1,2 | $SCAN --op-file two.c -o r.npy; $SCAN r.npy --op-file two.c -o r.npy",
                 "");
    CHECK_REFUSES("$SCAN r.npy --op-file one.c -o r.npy", 1, "would lose its other fields");
}

TEST(scanctl_does_not_write_over_the_job_s_other_files)
{
    use_real_engine();
    CHECK_REFUSES("echo 'int combine(int a, int b) { return b; }' >op; seq 3 | $SCAN --op-file op -o op", 1,
                  "op: it is the file of --op-file, which would be lost");
    CHECK_REFUSES("seq 3 | $SCAN -o v.npy; $SCAN v.npy --op-file - --totals ./op <op", 1,
                  "the file of --op-file");
    CHECK_REFUSES("echo 0 1 3 >f; $REDUCE v.npy --keys f -o f", 1, "the file of --keys");
    CHECK_REFUSES("ln -s f soft; $SCAN v.npy --heads f --totals soft", 1, "the file of --heads");
    CHECK_REFUSES("ln f hard; $SCAN v.npy --offsets hard -o f", 1, "the file of --offsets");
    CHECK_REFUSES("$SCAN v.npy --keys - <f 1<>f", 1, "the file of --keys");
    CHECK_PRINTS("cat f; grep -c combine op", "0 1 3 1");
}

TEST(scanctl_keeps_a_scan_and_its_totals_apart)
{
    use_shared_daemon();
    CHECK_REFUSES("seq 3 | $SCAN --totals f >f", 2, "the scan and its totals would both go to f");
    CHECK_REFUSES("seq 3 | $SCAN --totals f >>f", 2, "would both go to f");
    CHECK_REFUSES("seq 3 | $SCAN -o f --totals - >f", 2, "would both go to f");
    CHECK_REFUSES("seq 3 | $SCAN -o a.npy; $SCAN a.npy --totals f >f", 2, "would both go to f");
    CHECK_PRINTS("seq 3 | $SCAN --totals - >f; cat f", "1 3 6 6");
    CHECK_PRINTS("seq 3 | $SCAN --totals /dev/fd/3 3>f >f; cat f", "1 3 6 6");
}
