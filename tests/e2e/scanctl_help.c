/* What the programs say of themselves: the help and its examples, suggestions, and the shell's completion. */
#include "common/util.h"
#include "tests/e2e/scanctl.h"

#define COMMANDS "$(scanctl --help | sed -n '/^Commands:/,/^$/s/^  \\([a-z]*\\) .*/\\1/p' | grep -vx help)"

static void skip_if_simulated(void)
{
    if (test_is_simulated())
        test_skip("it is about no engine");
}

TEST(every_way_to_ask_gives_a_commands_own_help)
{
    skip_if_simulated();
    CHECK_PRINTS("for c in " COMMANDS
                 "; do scanctl help $c >a; scanctl $c --help | cmp - a; scanctl $c -h | cmp - a;"
                 "grep -q '^Examples:' a && sed -n '1s/^Usage: scanctl \\([a-z]*\\).*/\\1/p' a; done",
                 "scan reduce select take repeat op run status bench doctor");
    CHECK_PRINTS("scanctl help >a; scanctl -h | cmp - a; scanctl --help | cmp - a", "");
    CHECK_PRINTS(
        "scanctl reduce -h | grep -c -e --exclusive -e --totals; scanctl scan -h | grep -c '^  --totals'",
        "0 1");
    CHECK_PRINTS(
        "scanctl take -h | grep -c -e --op -e ^OP -e ^Segments; scanctl take -h | grep -c '^T is one of'",
        "0 1");
}

/* An example's files, and stand-ins for the programs that it starts. */
static const char example_setting[] =
    "seq 4 | scanctl scan -o values.npy; echo 0 4 | scanctl scan -o indptr.npy; seq 4 >prices.txt\n"
    "seq 4 | scanctl scan --out-type f32 -o samples.bin\n"
    "printf '1 2\\n3 4\\n' | scanctl scan --axis 0 -o image.npy\n"
    "printf 'month,amount\\nMay,3\\nMay,4\\n' >sales.csv\n"
    "echo 'bool keep(double x) { return x > 0; }' >positive.c\n"
    "cp '" SOURCE_FOLDER "/examples/operators/moving_average.c' .\n"
    "printf '#!/bin/sh\\ntest -S \"$SCAND_SOCKET\"\\n' >solver\n"
    "printf '#!/bin/sh\\nshift 2; \"$@\"\\n' >mpirun\n"
    "printf '#!/bin/sh\\nSLURM_JOB_ID=$$ SLURM_STEP_ID=0 \"$@\"\\n' >srun\n"
    "chmod +x solver mpirun srun";

static void check_example(const char *example)
{
    /* The whole of it takes seconds, and a test of its own. */
    const char *briefly = strcmp(example, "scanctl bench") == 0 ? " --size 1" : "";
    char script[512];
    snprintf(script, sizeof script, "export PATH=$PWD:$PATH SCAND_SOCKET=%s; %s%s", daemon_shared()->socket,
             example, briefly);
    const char *want = strstr(example, "# prints ");
    if (want) {
        CHECK_PRINTS(script, want + strlen("# prints "));
        return;
    }
    const struct command *got = command_run(script);
    bool may_lack_gpu = strstr(example, "doctor") && strstr(got->out, "no GPU");
    CHECK(got->status == may_lack_gpu && !*got->err, "%s: status %d: %s", example, got->status, got->err);
}

TEST(the_examples_in_scanctls_help_work)
{
    skip_if_simulated();
    CHECK_PRINTS(example_setting, "");
    struct command listing = *command_run("for c in '' " COMMANDS "; do scanctl help $c | "
                                          "sed -n '/^Examples:/,/^$/s/^  //p'; done | sort -u");
    unsigned count = 0;
    for (char *rest, *example = strtok_r(listing.out, "\n", &rest); example;
         example = strtok_r(NULL, "\n", &rest), count++)
        check_example(example);
    CHECK(count >= 20, "only %u examples were found", count);
}

/* With --version the daemon reads its other options, and stops there. */
TEST(the_examples_in_scands_help_are_understood)
{
    skip_if_simulated();
    CHECK_PRINTS("scand --help | sed -n '/^Examples:/,/^$/s/^  \\([^#]*\\).*/\\1 --version/p' | sh -e | grep "
                 "-c '^scand '",
                 "4");
}

TEST(a_mistyped_name_gets_a_suggestion)
{
    static const char *const cases[][2] = {
        {"scanctl scna", "mean scan?"},
        {"scanctl cumsum", "mean scan?"},
        {"scanctl filter", "mean select?"},
        {"scanctl take --indices i", "mean --index?"},
        {"scanctl help staus", "mean status?"},
        {"scanctl version", "mean --version?"},
        {"scanctl data.txt", "start with one, such as scan"},
        {"scanctl op chek op.c", "scanctl op check FILE"},
        {"scanctl scan --exlusive", "mean --exclusive?"},
        {"scanctl scan --excl", "mean --exclusive?"},
        {"scanctl scan --dim=1", "mean --axis?"},
        {"scanctl scan --delimiter ,", "mean --separator?"},
        {"scanctl scan -op=max", "mean --op?"},
        {"scanctl scan --frobnicate", "see scanctl help scan"},
        {"scanctl reduce --exlusive", "see scanctl help reduce"},
        {"scanctl scan --op add", "mean sum?"},
        {"scanctl scan --op MAX", "mean max?"},
        {"scanctl scan --op argmni", "mean argmin?"},
        {"scanctl scan --op variance", "'variance'; choose one of"},
        {"scanctl scan --type float32", "mean f32?"},
        {"scanctl scan --out-type f8", "mean f64?"},
        {"scanctl scan --engine cuda", "mean gpu?"},
        {"scanctl status --jsno", "mean --json?"},
        {"scanctl status json", "mean --json?"},
        {"scanctl doctor --sokcet x", "mean --socket?"},
        {"scanctl bench --engin cpu", "mean --engine?"},
        {"scanctl run --shard -- true", "mean --shared?"},
        {"scanctl run --treads 2 -- true", "mean --threads?"},
        {"scand --user-map-limt 1G", "mean --user-map-limit?"},
        {"scand --vers", "mean --version?"},
    };
    skip_if_simulated();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_REFUSES(cases[i][0], 2, cases[i][1]);
}

/* Has an interactive bash complete `typed`, inserting every candidate, and then give the line to `taker`. */
static const char *completing(const char *typed, const char *taker)
{
    if (command_run("command -v bash && command -v setsid")->status != 0)
        test_skip("it needs bash and setsid");
    static char script[1024];
    snprintf(script, sizeof script,
             "printf '%%s\\n%%s\\033*\\001%%s \\n' \". '%s/completion/scanctl.bash'\" '%s' '%s' | "
             "HISTFILE= INPUTRC=/dev/null TERM=dumb LC_ALL=C setsid -w bash --norc -u -i 2>/dev/null",
             SOURCE_FOLDER, typed, taker);
    return script;
}

TEST(bash_completes_commands_options_values_and_files)
{
    static const char *const cases[][2] = {
        {"scanctl s", "scanctl scan select status"},
        {"scanctl --v", "scanctl --version"},
        {"scanctl help d", "scanctl help doctor"},
        {"scanctl op ", "scanctl op check"},
        {"scanctl op check dat", "scanctl op check data.csv"},
        {"scanctl scan --exc", "scanctl scan --exclusive"},
        {"scanctl reduce --exc", "scanctl reduce --exc"},
        {"scanctl select --m", "scanctl select --mask --mask-type --missing"},
        {"scanctl select --mask-type b", "scanctl select --mask-type bf16 bool"},
        {"scanctl take --index dat", "scanctl take --index data.csv"},
        {"scanctl repeat --of", "scanctl repeat --offsets"},
        {"scanctl scan --op arg", "scanctl scan --op argmax argmin"},
        {"scanctl scan --op=log", "scanctl scan --op=logsumexp"},
        {"scanctl scan --out-type f", "scanctl scan --out-type f16 f32 f64"},
        {"scanctl scan --axis ", "scanctl scan --axis all"},
        {"scanctl scan --init dat", "scanctl scan --init dat"},
        {"scanctl scan --reverse dat", "scanctl scan --reverse data.csv"},
        {"scanctl scan -o dat", "scanctl scan -o data.csv"},
        {"scanctl bench --engine ", "scanctl bench --engine auto cpu gpu"},
        {"scanctl status ", "scanctl status --help --json --prometheus --socket"},
        {"scanctl run --th", "scanctl run --threads"},
        {"scanctl run --shared -- scanct", "scanctl run --shared -- scanctl"},
        {"scanctl run -- cat dat", "scanctl run -- cat data.csv"},
        {"scand --engine ", "scand --engine auto cpu gpu"},
        {"scand --log-level w", "scand --log-level warning"},
        {"scand --user-m", "scand --user-map-limit"},
    };
    skip_if_simulated();
    command_write_file("data.csv", "", 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_PRINTS(completing(cases[i][0], "echo"), cases[i][1]);
}

TEST(bash_offers_only_the_limits_that_scand_has)
{
    skip_if_simulated();
    static const char script[] =
        "shift; for flag; do case $flag in *-limit) scand $flag 1G --version;; esac; done | grep -c scand";
    command_write_file("try", script, strlen(script));
    CHECK_PRINTS(completing("scand --", "sh try 2>&1"), "20");
}
