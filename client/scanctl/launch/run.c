/* scanctl run: daemons for as long as a command runs. The command stays in our process group, so
 * the terminal and the shell treat it as if we were not there. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/scanctl/launch/launch.h"
#include "client/scanctl/support/report.h"
#include "client/scanctl/support/subcommand.h"
#include "common/util.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNALLED = 128, WITNESS_NS = 100000000 };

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
static int split_arguments(struct arguments *arguments, struct launch *launch, char ***command)
{
    char **words = arguments->next, **kept = words, **end = words;
    while (*end && strcmp(*end, "--") != 0)
        end++;
    *command = *end ? end + 1 : end;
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
    if (!**command)
        return complain(EXIT_USAGE, "run needs a command after --, as in: scanctl run -- ./program");
    *launch = (struct launch){arguments->given[SHARED] ? LAUNCH_SHARED : LAUNCH_RUN,
                              (const char *const *)words, .has_mps = arguments->given[MPS]};
    if (arguments->given[SOCKET])
        snprintf(launch->socket_path, sizeof launch->socket_path, "%s", arguments->given[SOCKET]);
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

/* The terminal and Slurm may signal the command as well as us, and it must not hear them twice. A child that
 * nobody would signal by name is the witness: given a signal's number, it says whether it got that too. */
static int start_witness(const struct membership *daemons, pid_t *pid)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 || (*pid = fork()) < 0)
        return -1;
    close(ends[*pid != 0]);
    if (*pid)
        return ends[0];
    close(daemons->fd);
    prctl(PR_SET_NAME, "witness");
    strncpy(program_invocation_name, "witness", strlen(program_invocation_name));
    for (int number; recv(ends[1], &number, sizeof number, 0) > 0;) {
        sigset_t signal = {0};
        sigaddset(&signal, number);
        bool got_it = sigtimedwait(&signal, NULL, &(struct timespec){.tv_nsec = WITNESS_NS}) > 0;
        send(ends[1], &got_it, sizeof got_it, MSG_NOSIGNAL);
    }
    _exit(0);
}

static bool has_reached(pid_t command, int witness, int signal)
{
    bool got_it = false;
    if (send(witness, &signal, sizeof signal, MSG_NOSIGNAL) > 0)
        recv(witness, &got_it, sizeof got_it, 0);
    return got_it && getpgid(command) == getpgrp();
}

static int run_command_under(const struct membership *daemons, char **command)
{
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t awaited = {0}, before;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&awaited, signals[i]);
    sigprocmask(SIG_BLOCK, &awaited, &before);

    pid_t witness_pid, pid;
    int witness = start_witness(daemons, &witness_pid), status = 0;
    if (witness < 0 || (pid = fork()) < 0)
        return complain(EXIT_CANNOT_RUN, "cannot run %s: %m", command[0]);
    if (pid == 0)
        exec_command(command, daemons->reply.socket_path, &before);
    while (waitpid(pid, &status, WNOHANG) == 0) {
        int signal = sigwaitinfo(&awaited, NULL);
        if (signal > 0 && signal != SIGCHLD && !has_reached(pid, witness, signal))
            kill(pid, signal);
    }
    kill(witness_pid, SIGKILL);
    waitpid(witness_pid, NULL, 0);
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

static int scanctl_run(struct arguments *arguments)
{
    struct launch launch;
    struct membership daemons;
    char **command;
    int status = split_arguments(arguments, &launch, &command);
    signal(SIGCHLD, SIG_DFL); /* if our parent left it ignored, the command would have no status */
    if (status != 0 || (status = private_daemon_start(&daemons, &launch)) != 0)
        return status;
    if (launch.has_mps)
        mps_join(daemons.reply.folder);
    status = run_command_under(&daemons, command);
    membership_end(&daemons, true);
    return status;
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
