/* scanctl run: daemons for as long as a command runs. The command stays in our process group, so
 * the terminal and the shell treat it as if we were not there. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/scanctl/launch/daemon_set.h"
#include "client/scanctl/launch/mps.h"
#include "client/scanctl/launch/shared_daemons.h"
#include "client/scanctl/support/report.h"
#include "client/scanctl/support/subcommand.h"
#include "common/deadline.h"
#include "common/util.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNALLED = 128 };

struct run_options {
    bool is_shared, has_mps;
    const char *socket_path;
    const char *const *options; /* scand's */
    char **command;
};

enum { SHARED, MPS, SOCKET, OPTION_LIMIT };

static const struct option_spec run_option_specs[OPTION_LIMIT + 1] = {
    [SHARED] = {"--shared", .help = "the ranks of a job that each run this on a node share the daemons",
                .repeats = true},
    [MPS] = {"--mps", .help = "with an MPS server of its own, for programs that have CUDA contexts too"},
    [SOCKET] = {"--socket", "PATH",
                .help = "where the first daemon listens (default: in a new temporary folder)"},
};

/* Catches a mistyped --shared, for which scand could suggest nothing. */
static bool resembles_shared(const char *word)
{
    return suggestion_consider(&(struct suggestion){.typed = word + strspn(word, "-")}, "shared");
}

/* Leaves only scand's options in the arguments. We listen for it, so --socket is ours. */
static int split_arguments(struct arguments *arguments, struct run_options *run)
{
    char **words = arguments->next, **kept = words, **end = words;
    while (*end && strcmp(*end, "--") != 0)
        end++;
    run->command = *end ? end + 1 : end;
    *end = NULL;

    const char *word;
    scand_error err;
    for (int option; (option = arguments_next(arguments, &word, &err)) != ARGUMENTS_END;) {
        if (option == ARGUMENT_BAD)
            return complain(EXIT_USAGE, "%s", err.message);
        if (option == ARGUMENT_UNKNOWN && resembles_shared(word))
            return complain(EXIT_USAGE, "run has no option '%s'; did you mean --shared?", word);
        if (option < 0)
            *kept++ = (char *)word;
    }
    *kept = NULL;
    if (!*run->command)
        return complain(EXIT_USAGE, "run needs a command after --, as in: scanctl run -- ./program");
    run->options = (const char *const *)words;
    run->is_shared = arguments->given[SHARED];
    run->has_mps = arguments->given[MPS];
    if (run->has_mps && run->is_shared)
        return complain(EXIT_USAGE, "--mps does not go with --shared");
    run->socket_path = arguments->given[SOCKET];
    return 0;
}

static _Noreturn void exec_command(char **command, const char *socket_path, const sigset_t *mask)
{
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (setenv("SCAND_SOCKET", socket_path, 1) == 0)
        execvp(command[0], command);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    _exit(complain(status, "cannot run %s: %m", command[0]));
}

/* A key pressed at the terminal signals the whole group, and the command should not hear it twice. */
static bool came_from_keyboard(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && (info->si_signo == SIGINT || info->si_signo == SIGQUIT);
}

/* `daemons` is NULL if they are not our children. */
static int supervise(char **command, const char *socket_path, struct daemon_set *daemons)
{
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t awaited, before;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&awaited, signals[i]);
    sigprocmask(SIG_BLOCK, &awaited, &before);

    pid_t pid = fork();
    if (pid < 0)
        return complain(EXIT_CANNOT_RUN, "cannot run %s: %m", command[0]);
    if (pid == 0)
        exec_command(command, socket_path, &before);

    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        uint64_t deadline = daemons ? daemon_set_supervise(daemons) : NO_DEADLINE;
        struct timespec left = time_left(deadline);
        siginfo_t info;
        if (sigtimedwait(&awaited, &info, deadline == NO_DEADLINE ? NULL : &left) > 0 &&
            info.si_signo != SIGCHLD && !came_from_keyboard(&info))
            kill(pid, info.si_signo);
    }
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

static int run_private(const struct run_options *run)
{
    struct daemon_set daemons;
    int status = daemon_set_start(&daemons, run->socket_path, run->options);
    if (status == 0)
        status = supervise(run->command, daemons.daemons[0].address.sun_path, &daemons);
    daemon_set_stop(&daemons);
    return status;
}

static int run_under_mps(const struct run_options *run)
{
    char folder[] = "/tmp/scanctl-XXXXXX";
    if (!mkdtemp(folder) || rmdir(folder) < 0)
        return complain(EXIT_NO_DAEMON, "cannot make a folder for MPS: %m");
    FILE *mps = mps_start(folder);
    if (!mps)
        return EXIT_NO_DAEMON;
    int status = run_private(run);
    pclose(mps);
    return status;
}

static int run_shared(const struct run_options *run)
{
    struct membership membership;
    int status = membership_begin(&membership, run->socket_path, run->options);
    if (status == 0)
        status = supervise(run->command, membership.reply.daemon.sun_path, NULL);
    membership_end(&membership);
    return status;
}

static int scanctl_run(struct arguments *arguments)
{
    struct run_options run = {0};
    int status = split_arguments(arguments, &run);
    if (status != 0)
        return status;
    signal(SIGCHLD, SIG_DFL); /* if our parent left it ignored, the command would have no status */
    return run.is_shared ? run_shared(&run) : run.has_mps ? run_under_mps(&run) : run_private(&run);
}

const struct subcommand run_command = {
    .name = "run",
    .run = scanctl_run,
    .options = run_option_specs,
    .usage = "[OPTION]... [SCAND OPTION]... -- COMMAND...",
    .summary = "give a command a private daemon for as long as it runs",
    .about = "Starts a private daemon for each GPU, or one if there is none, runs COMMAND with SCAND_SOCKET "
             "set, and exits with its status. Other options than these go to scand; see scand --help.\n",
    .examples = "scanctl run -- ./solver\n"
                "scanctl run --engine cpu --threads 2 -- scanctl status\n"
                "scanctl run -- mpirun -n 8 ./solver\n"
                "srun scanctl run --shared -- ./solver\n"};
