/* What long work costs and shows, and what it leaves when it is cut short. */
#include <fcntl.h>
#include <unistd.h>

#include "tests/e2e/scanctl.h"

/* `stream ARGUMENTS` is a scan of raw input with a private daemon, which leaves its process id in a file. */
#define FUNCTIONS                                                                                           \
    BELOW                                                                                                   \
    "stream() { sh -c 'echo $$ >pid; exec scanctl scan --format raw --type i64 \"$@\" 2>err' sh \"$@\"; };" \
    "family() { printf '/proc/%s/status ' $(below $(cat pid)); };"                                          \
    "scand() { grep -ls '^Name:.scand$' $(family) | cut -d/ -f3; };"                                        \
    "chunks() { head -c 20M /dev/zero; };"                                                                  \
    "swept() { for i in $(seq 500); do [ \"$(ls -A tmp)\" ] || return 0; sleep 0.01; done; false; };"       \
    "mkdir -p d; echo old >d/out.npy; echo old >d/totals;"

#define OUTPUTS " -o d/out.npy --totals d/totals"
#define WHAT_IS_LEFT "swept && ls -A d && cat d/*"
#define AS_IT_WAS "out.npy totals old old"

/* Without `true` the shell may become grep, whose redirection would end the stream before it looks. */
TEST(a_stream_of_2_gib_takes_under_512_mib_with_its_daemon)
{
    test_run_once();
    CHECK_PRINTS(FUNCTIONS
                 "{ head -c 2G /dev/zero; grep -hs VmHWM $(family) >peaks; true; } |"
                 " stream --init 5 -o /dev/null --out-format raw --totals - && cat err &&"
                 "sum=0; while read -r _ kib _; do sum=$((sum + kib)); done <peaks;"
                 "[ $(wc -l <peaks) -ge 2 ] && [ $sum -gt 8192 ] && [ $sum -lt 524288 ] || cat peaks",
                 "5");
}

TEST(a_signal_in_mid_stream_leaves_the_old_files_and_no_litter)
{
    test_run_once();
    CHECK_PRINTS(FUNCTIONS "for signal in INT TERM KILL; do"
                           " ({ chunks; kill -$signal $(cat pid); } | stream" OUTPUTS
                           "; echo $?) 2>/dev/null;"
                           " cat err; done;" WHAT_IS_LEFT,
                 "130 143 137 " AS_IT_WAS);
}

TEST(a_daemon_that_dies_in_mid_stream_leaves_the_old_files_and_no_litter)
{
    test_run_once();
    CHECK_PRINTS(FUNCTIONS "{ chunks; kill -KILL $(scand); cat /dev/zero; } | stream" OUTPUTS ";"
                           "echo $?; wc -l <err; grep -c daemon err;" WHAT_IS_LEFT,
                 "1 1 1 " AS_IT_WAS);
}

TEST(a_limit_on_file_sizes_leaves_the_old_files_and_no_litter)
{
    test_run_once();
    CHECK_PRINTS(FUNCTIONS "truncate -s 64M in; ulimit -f 30000; stream in" OUTPUTS "; echo $?; cat err;"
                           "stream </dev/zero" OUTPUTS "; echo $?; cat err;" WHAT_IS_LEFT,
                 "1 scanctl: d/out.npy: cannot write: File too large "
                 "1 scanctl: d/out.npy: cannot write: File too large " AS_IT_WAS);
}

TEST(a_full_disk_leaves_the_old_files_and_no_litter)
{
    static const char script[] =
        "mount -t tmpfs -o size=12m none d || exit;" FUNCTIONS
        "truncate -s 64M in; for input in in /dev/zero; do"
        " stream $input" OUTPUTS "; echo $?; grep -c 'd/out.npy: cannot write: No space' err; done;"
        "cat in | (export TMPDIR=$PWD/d; stream --reverse); echo $?; grep -c 'No space.*TMPDIR' "
        "err;" WHAT_IS_LEFT;
    test_run_once();
    if (command_run("mkdir d && unshare -rm mount -t tmpfs none d")->status != 0)
        test_skip("it needs a mount namespace, for a small disk");
    command_write_file("script", script, strlen(script));
    CHECK_PRINTS("unshare -rm sh script", "1 1 1 1 1 1 " AS_IT_WAS);
}

TEST(a_closed_pipe_ends_a_stream_quietly)
{
    test_run_once();
    CHECK_PRINTS(FUNCTIONS "stream /dev/zero --totals d/totals | head -n 1; cat err; trap '' PIPE;"
                           "stream /dev/zero --totals d/totals | head -n 1; cat err;" WHAT_IS_LEFT,
                 "0 0 " AS_IT_WAS);
}

/* ---- Progress ---- */

/* Runs the script with $TTY naming a terminal, and returns all that was sent there. */
static const char *sent_to_terminal(const char *script)
{
    static char sent[4096];
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0)
        test_skip("there are no pseudo-terminals");
    REQUIRE(grantpt(master) == 0 && unlockpt(master) == 0);
    setenv("TTY", ptsname(master), 1);
    CHECK_PRINTS(script, "");
    size_t size = 0;
    for (ssize_t got; (got = read(master, sent + size, sizeof sent - 1 - size)) > 0;)
        size += (size_t)got;
    close(master);
    sent[size] = 0;
    return sent;
}

/* What a terminal is left showing, without the spaces that end its lines. */
static const char *screen_after(const char *sent)
{
    static char screen[4096];
    char *line = memset(screen, 0, sizeof screen);
    for (size_t column = 0;; sent++) {
        if (*sent && *sent != '\n') {
            if (*sent != '\r')
                line[column] = *sent;
            column = *sent == '\r' ? 0 : column + 1;
            continue;
        }
        char *end = strchr(line, 0);
        while (end > line && end[-1] == ' ')
            *--end = 0;
        if (!*sent)
            return screen;
        *end = '\n';
        line = end + 1;
    }
}

static void check_progress(const char *script, const char *words, const char *screen)
{
    const char *sent = sent_to_terminal(script);
    CHECK(strstr(sent, words) && strcmp(screen_after(sent), screen) == 0, "%s\nsent \"%s\"", script, sent);
}

TEST(progress_shows_on_a_terminal_and_is_wiped)
{
    test_run_once();
    use_shared_daemon();
    check_progress("head -c 32M /dev/zero | $SCAN --format raw --type i64 -o a.npy;"
                   "{ head -c 20M a.npy; sleep 1.2; tail -c +20971521 a.npy; } | $REDUCE >$TTY 2>&1",
                   "scanctl: reducing, 50% of 32 MiB", "0\n");
    check_progress("{ seq 3; sleep 1.2; } | $SCAN -o out 2>$TTY", "scanctl: reading", "");
    check_progress(
        "{ printf 1234567; sleep 1.2; } | $SCAN --format raw --type i64 2>$TTY; [ $? = 1 ]", "scanning",
        "scanctl: standard input: 7 bytes are not a whole number of i64, which take 8 each: the file is "
        "cut off, or --type is wrong\n");
    check_progress(
        "{ sleep 1.2; kill -INT $(cat pid); } | sh -c 'echo $$ >pid; exec $SCAN' 2>$TTY; [ $? = 130 ]",
        "reading", "");
}

TEST(progress_does_not_show_for_short_work_or_in_a_file)
{
    test_run_once();
    use_shared_daemon();
    bool was_quiet = false;
    for (int tries = 0; tries < 5 && !was_quiet; tries++) /* on a busy machine no work is short */
        was_quiet = !*sent_to_terminal("seq 3 | $SCAN >out 2>$TTY");
    CHECK(was_quiet, "short work wrote to the terminal");
    CHECK_PRINTS("{ sleep 0.8; seq 3; } | $REDUCE", "6");
    CHECK(
        strstr(sent_to_terminal("seq 3 | $SCAN --out-format npy >$TTY 2>&1; [ $? = 1 ]"), "takes only text"),
        "a terminal was sent a binary file");
}
