#include "tests/support/command.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/test.h"

static const char *path_of(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", test_folder(), name);
    return path;
}

const char *command_write_file(const char *name, const void *bytes, size_t size)
{
    FILE *file = fopen(path_of(name), "we");
    REQUIRE(file);
    size_t written = fwrite(bytes, 1, size, file);
    REQUIRE(fclose(file) == 0 && written == size);
    return path_of(name);
}

size_t command_read_file(const char *name, void *bytes, size_t size)
{
    FILE *file = fopen(path_of(name), "re");
    REQUIRE(file);
    size = fread(bytes, 1, size, file);
    fclose(file);
    return size;
}

const struct command *command_run(const char *script)
{
    static const char prelude[] = "cd \"$1\" && mkdir -p run tmp && exec </dev/null >.out 2>.err || exit\n"
                                  "export PATH=\"$2:$PATH\" XDG_RUNTIME_DIR=\"$1/run\" TMPDIR=\"$1/tmp\"\n"
                                  "unset SCAND_SOCKET\n"
                                  "eval \"$3\"";
    static struct command result;
    const char *folder = test_folder(), *programs = test_build_path("bin");
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0) {
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL); /* a shell cannot undo what its parent ignored */
        execl("/bin/sh", "sh", "-c", prelude, "sh", folder, programs, script, NULL);
        _exit(127);
    }
    int status;
    REQUIRE(waitpid(pid, &status, 0) == pid);
    result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    result.out[command_read_file(".out", result.out, sizeof result.out - 1)] = 0;
    result.err[command_read_file(".err", result.err, sizeof result.err - 1)] = 0;
    return &result;
}

static bool reads_as(const char *out, const char *want)
{
    if (!*want)
        return !*out;
    for (; *want; want++, out++)
        if (*out != *want && !(*out == '\n' && *want == ' '))
            return false;
    return strcmp(out, "\n") == 0;
}

static void judge(const char *file, int line, bool passed, const char *script, const char *want,
                  const struct command *got)
{
    if (passed)
        test_passed();
    else
        test_failed(file, line, "%s\nwanted \"%s\"; got status %d, output \"%s\", errors \"%s\"", script,
                    want, got->status, got->out, got->err);
}

void command_check_prints(const char *file, int line, const char *script, const char *want)
{
    const struct command *got = command_run(script);
    judge(file, line, got->status == 0 && !*got->err && reads_as(got->out, want), script, want, got);
}

void command_check_refuses(const char *file, int line, const char *script, int status, const char *words)
{
    const struct command *got = command_run(script);
    const char *line_end = strchr(got->err, '\n');
    bool says_it = line_end && !line_end[1] && strstr(got->err, words);
    judge(file, line, got->status == status && !*got->out && says_it, script, words, got);
}
