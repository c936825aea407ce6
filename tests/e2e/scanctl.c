/* scanctl scan and reduce, against the shared daemon. */
#include "tests/e2e/scanctl.h"

TEST(scanctl_passes_on_every_flag)
{
    use_shared_daemon();
    CHECK_PRINTS("seq 5 | $SCAN", "1 3 6 10 15");
    CHECK_PRINTS("seq 5 | $SCAN - --exclusive --totals -", "0 1 3 6 10 15");
    CHECK_PRINTS("seq 4 >./-in; $SCAN --reverse --init -10 -- -in", "0 -1 -3 -6");
    CHECK_PRINTS("seq 4 | $REDUCE --init=9007199254740993", "9007199254741003");
    CHECK_PRINTS("$SCAN", "");
    CHECK_PRINTS("$SCAN --totals - --init 7", "7");
    CHECK_PRINTS(test_engine() == SCAND_ENGINE_GPU
                     ? "seq 3 | $SCAN --verbose 2>&1 | grep -c 'gpu engine.*GB/s'"
                     : "seq 3 | $SCAN --verbose 2>&1 | grep -c 'cpu engine.*GB/s'",
                 "1");
}

TEST(scanctl_has_every_operator)
{
    use_real_engine();
    CHECK_PRINTS("for op in sum prod min max and or xor any all count argmin argmax; do"
                 " echo 6 14 7 | $REDUCE --op $op; done",
                 "27 588 6 14 6 15 15 1 1 3 0 1");
    CHECK_PRINTS("echo 0 0 | $REDUCE --op logsumexp --out-type f32", "0.6931472");
    CHECK_PRINTS("echo 2,nan,,9.5 | $SCAN --op max --skip-nan --exclusive", "-inf 2 2 2");
}

/* Beside a 0, the result is the other terms' sum itself, which the property tests' tolerance would hide. */
TEST(logsumexp_keeps_its_smallest_terms_and_its_infinities)
{
    use_shared_daemon();
    CHECK_PRINTS("for x in -1 -40 -700; do echo $x 0 | $SCAN --op logsumexp | tail -1; done |"
                 " xargs printf '%.13e\\n'",
                 "3.1326168751822e-01 4.2483542552916e-18 9.8596765437598e-305");
    CHECK_PRINTS("echo 0 -745 | $SCAN --op logsumexp", "0 5e-324");
    CHECK_PRINTS("{ yes -- -1e9 | head -20000; echo 0; } | $SCAN --op logsumexp | tail -1", "0");
    CHECK_PRINTS("echo -inf -inf -0.0 inf inf 1 nan inf | $SCAN --op logsumexp",
                 "-inf -inf -0 inf inf inf nan nan");
    CHECK_PRINTS("{ seq 99; echo nan; seq 20000; } | $SCAN --op logsumexp | tail -1", "nan");
}

TEST(scanctl_has_every_type_and_widens_integer_sums)
{
    use_real_engine();
    CHECK_PRINTS("for t in bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128; do"
                 " echo 1 0 1 | $REDUCE --type $t; done",
                 "2 2 2 2 2 2 2 2 2 2 2 2 2 2+0j 2+0j");
    CHECK_PRINTS("echo -100 -100 | $SCAN --type i8", "-100 -200");
    CHECK_PRINTS("echo 127 1 | $SCAN --type i8 --out-type i8", "127 -128");
    CHECK_PRINTS("echo 255 2 | $SCAN --type u8 --acc-type u8", "255 1");
    CHECK_PRINTS("echo 0 | $SCAN --type u8 --init 18446744073709551615", "18446744073709551615");
    CHECK_PRINTS("echo 1 2 | $SCAN --type i8 --op min --exclusive", "127 1");
    CHECK_PRINTS("echo 1 2 | $SCAN --out-type f64 --init 0.5", "1.5 3.5");
    CHECK_PRINTS("echo 1+2j 3j | $SCAN --type c64 --op prod", "1+2j -6+3j");
}

TEST(scanctl_scans_random_data_through_raw_npy_and_text)
{
    enum { COUNT = 100003 };
    static int64_t values[COUNT], got[COUNT + 1];
    use_shared_daemon();
    test_random_bytes(values, sizeof values);
    command_write_file("a.bin", values, sizeof values);
    CHECK_PRINTS("$SCAN a.bin --type i64 -o b.npy && $SCAN b.npy -o b.npy && cat b.npy | $SCAN | $SCAN "
                 "--type i64 -o c.raw &&"
                 "mkfifo d.raw && { cat c.raw >d.raw & } && $SCAN d.raw --type i64 -o e.bin",
                 "");
    for (int pass = 0; pass < 5; pass++)
        for (size_t i = 1; i < COUNT; i++)
            values[i] = (int64_t)((uint64_t)values[i] + (uint64_t)values[i - 1]);
    REQUIRE(command_read_file("e.bin", got, sizeof got) == sizeof values);
    REQUIRE(memcmp(got, values, sizeof values) == 0);
}

TEST(scanctl_writes_npy_as_numpy_does)
{
    use_shared_daemon();
    CHECK_PRINTS(
        "seq 3 | $SCAN -o a.npy --totals t.npy; grep -aoh '{.*}' a.npy t.npy; wc -c <a.npy; $SCAN t.npy",
        "{'descr': '<i8', 'fortran_order': False, 'shape': (3,), } "
        "{'descr': '<i8', 'fortran_order': False, 'shape': (), } 152 6");
}

TEST(scanctl_keeps_links_pipes_devices_and_modes)
{
    use_shared_daemon();
    CHECK_PRINTS("seq 2 | $SCAN -o /dev/null && test -c /dev/null", "");
    CHECK_PRINTS("mkfifo f; cat f & seq 2 | $SCAN -o f; wait; test -p f", "1 3");
    CHECK_PRINTS("mkdir d; ln -s real d/link; seq 2 | $SCAN -o d/link; test -L d/link && cat d/real", "1 3");
    CHECK_PRINTS("chmod 640 d/real; $SCAN d/link -o d/link; stat -c %a d/real; cat d/real; ls -A d",
                 "640 1 4 link real");
    CHECK_PRINTS("umask 027; seq 2 | $SCAN -o new; stat -c %a new", "640");
    CHECK_PRINTS("echo before; seq 2 | $SCAN -o /dev/stdout; echo after", "before 1 3 after");
    CHECK_PRINTS("seq 100000 | $SCAN | head -n 1", "1");
}

TEST(scanctl_reports_write_errors_and_leaves_the_old_file)
{
    use_shared_daemon();
    CHECK_REFUSES("seq 3 | $SCAN >/dev/full", 1, "standard output: cannot write: No space");
    CHECK_REFUSES("seq 3 | $SCAN >&-", 1, "standard output: cannot write");
    CHECK_REFUSES("seq 3 | $SCAN -o no/such", 1, "no/such: cannot write: No such file");
    CHECK_REFUSES("seq 3 | $SCAN -o run", 1, "run: cannot write: Is a directory");
    CHECK_REFUSES("ln -s loop loop; seq 3 | $SCAN -o loop", 1, "symbolic links");
    CHECK_REFUSES("mkdir d; echo old >d/out; echo 1 x | $SCAN -o d/out", 1, "'x'");
    CHECK_REFUSES("seq 3 | $SCAN -o d/out --totals /dev/full", 1, "/dev/full: cannot write");
    CHECK_REFUSES("seq 3 | $SCAN -o d/out --totals d/../d/out", 2, "both name");
    CHECK_REFUSES("ulimit -f 200; seq 10000 | $SCAN --init 1e18 -o d/out", 1,
                  "d/out: cannot write: File too large");
    CHECK_PRINTS("ls -A d; cat d/out", "out old");
}

TEST(scanctl_refuses_bad_usage_with_status_2)
{
    use_shared_daemon();
    CHECK_REFUSES("scanctl", 2, "give a command");
    CHECK_REFUSES("scanctl scna", 2, "'scna'");
    CHECK_REFUSES("$SCAN --excl", 2, "'--excl'");
    CHECK_REFUSES("$SCAN --op summ", 2, "'summ' (did you mean sum?); choose one of: sum prod");
    CHECK_REFUSES("$SCAN --type int", 2, "'int' (did you mean i32?); choose one of: bool i8");
    CHECK_REFUSES("$SCAN -o", 2, "-o needs a value");
    CHECK_REFUSES("$SCAN --reverse=no", 2, "takes no value");
    CHECK_REFUSES("$SCAN a b", 2, "second input");
    CHECK_REFUSES("echo 1 | $SCAN -o --reverse", 2, "-o needs a value");
    CHECK_REFUSES("echo 1 | $SCAN -o book.XLSX", 2, "-o cannot write a .XLSX file");
    CHECK_REFUSES("echo 1 | $SCAN --totals t.csv.gz", 2, "--totals cannot write a .gz file");
    CHECK_PRINTS("echo 1 | $SCAN -o a.gz --out-format text; cat a.gz", "1");
    CHECK_REFUSES("$REDUCE --exclusive", 2, "is for scan");
    CHECK_REFUSES("$SCAN --op argmin --init 1", 2, "takes no --init");
    CHECK_REFUSES("echo 1 | $SCAN --op max --type i8 --init 128", 2, "'128' does not fit i8");
    CHECK_REFUSES("echo 1 | $SCAN --init 0.5", 2, "'0.5' is not a whole number");
    CHECK_PRINTS("scanctl --version", "scanctl " SCAND_VERSION);
    CHECK_PRINTS("scanctl reduce --help | grep -c Usage", "1");
}

TEST(scanctl_refuses_an_option_that_is_given_twice)
{
    use_shared_daemon();
    CHECK_REFUSES("$REDUCE --op min --op=max", 2, "--op is given twice");
    CHECK_REFUSES("$SCAN -o a --output b", 2, "--output is given twice");
    CHECK_REFUSES("$SCAN --reverse --reverse", 2, "--reverse is given twice");
    CHECK_REFUSES("$SCAN --key-column a --key-column b", 2, "--key-column is given twice");
    CHECK_REFUSES("scanctl status --socket a --socket b", 2, "--socket is given twice");
    CHECK_REFUSES("scanctl run --socket a --socket=b -- true", 2, "--socket is given twice");
}

TEST(scanctl_refuses_bad_input_naming_the_file)
{
    use_shared_daemon();
    CHECK_REFUSES("$SCAN absent", 1, "absent: cannot open");
    CHECK_REFUSES("$SCAN run", 1, "run: cannot read: Is a directory");
    CHECK_REFUSES("echo 1 | $SCAN >&-", 1, "standard output: cannot write: Bad file descriptor");
    CHECK_REFUSES("$SCAN /dev/zero", 1, "neither .npy nor UTF-8");
    CHECK_REFUSES("printf '\\377\\3761\\0\\0' | $SCAN", 1, "cut off, or not UTF-16");
    CHECK_REFUSES("seq 200 | $SCAN --type i8", 1, "standard input: line 128: '128' does not fit i8");
    CHECK_REFUSES("echo 1.5 | $SCAN --op xor", 1, "xor is not defined on f64");
    CHECK_REFUSES("echo 1 | $SCAN --type bf16 -o a.npy", 1, ".npy has no bf16");
    CHECK_REFUSES("echo 12 >a.bin; $SCAN a.bin", 1, "give --type");
    CHECK_REFUSES("$SCAN a.bin --type i16", 1, "a.bin: 3 bytes");
    CHECK_REFUSES(": >empty.npy; $SCAN empty.npy", 1, "empty.npy: it is cut off");
    CHECK_REFUSES("seq 4 | $SCAN -o a.npy; head -c -1 a.npy >cut.npy; $SCAN cut.npy", 1,
                  "cut.npy: the file is cut");
    CHECK_REFUSES("$SCAN a.npy --type f64", 1, "holds i64, not f64");
    CHECK_REFUSES("LC_ALL=C sed 's/(4,), /(2,2),/' a.npy | $SCAN", 1, "give an --axis from 0 to 1");
    CHECK_REFUSES("LC_ALL=C sed 's/(4,), } \\{15\\}/(4000000000000000,), }/' a.npy | $SCAN", 1, "cut off");
}

TEST(scanctl_keeps_users_text_from_the_terminal)
{
    use_shared_daemon();
    CHECK_REFUSES("$SCAN 'a\nb\033[2J\302\233\377'", 1, "a\\x0ab\\x1b[2J\\xc2\\x9b\\xff: cannot open");
    CHECK_REFUSES("echo '1\033c' | $SCAN", 1, "'1\\x1bc'");
    CHECK_REFUSES("$SCAN größe", 1, "größe: cannot open");
}
