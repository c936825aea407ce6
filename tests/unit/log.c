/* The daemon's log. Time is not waited for: a ration is made due by hand. */
#include "daemon/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/test.h"

static int real_stderr;

static void capture(void)
{
    real_stderr = dup(STDERR_FILENO);
    int file = memfd_create("log", 0);
    REQUIRE(dup2(file, STDERR_FILENO) >= 0);
    close(file);
}

static void check_captured(const char *want)
{
    char got[8192] = "";
    ssize_t size = pread(STDERR_FILENO, got, sizeof got - 1, 0);
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    CHECK(size >= 0 && strcmp(got, want) == 0, "wanted:\n%sgot:\n%s", want, got);
}

static void name_journal(unsigned inodes_off)
{
    struct stat file;
    char name[48];
    REQUIRE(fstat(STDERR_FILENO, &file) == 0);
    snprintf(name, sizeof name, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino + inodes_off);
    setenv("JOURNAL_STREAM", name, 1);
}

TEST(no_text_makes_a_second_line_or_reaches_the_terminal)
{
    capture();
    log_info("%s", "a\n<0>b\r\033[2J\177\302\205%s");
    check_captured("scand: a\\x0a<0>b\\x0d\\x1b[2J\\x7f\\xc2\\x85%s\n");

    char text[5000] = "", want[4096] = "scand: ", *end = strchr(want, 0);
    memset(text, '\n', sizeof text - 1);
    for (int i = 0; i < 959; i++)
        end = stpcpy(end, "\\x0a");
    *end = '\n';
    capture();
    log_info("%s", text);
    check_captured(want);
}

TEST(lines_have_priorities_only_when_they_go_to_the_journal)
{
    capture();
    name_journal(0);
    log_error("e");
    log_warning("<0>w");
    log_info("i");
    log_debug("unwanted");
    name_journal(1);
    log_error("e");
    unsetenv("JOURNAL_STREAM");
    check_captured("<3>e\n<4><0>w\n<6>i\nscand: error: e\n");
}

TEST(a_flood_is_cut_short_and_counted_and_silences_no_other_line)
{
    struct log_ration ration = {0};
    capture();
    for (int i = 0; i < 1000; i++)
        log_write(&ration, LOG_LEVEL_INFO, "%d", i);
    log_info("other");
    ration.renewal_ns = 1;
    for (int i = 0; i < 2; i++)
        log_write(&ration, LOG_LEVEL_INFO, "later");
    check_captured(
        "scand: 0\nscand: 1\nscand: 2\nscand: 3\nscand: 4\nscand: 5\nscand: 6\nscand: 7\nscand: 8\n"
        "scand: 9 (no more such lines for up to 60 s)\nscand: other\n"
        "scand: later (990 such lines were dropped)\nscand: later\n");
}
