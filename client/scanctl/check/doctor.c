/* scanctl doctor: whether a daemon answers, whether it has a GPU and room, and what to do if not. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/scanctl/check/trial.h"
#include "client/scanctl/launch/launch.h"
#include "client/scanctl/status/status.h"
#include "client/scanctl/support/report.h"
#include "client/scanctl/support/subcommand.h"

/* The first entry whose words appear in the daemon's reason applies. */
static const struct {
    const char *words, *advice;
} gpu_remedies[] = {
    {"--engine cpu", "start scand without --engine cpu"},
    {"built without", "install the CUDA Toolkit, and build scand again with CUDA_HOME naming it"},
    {"no NVIDIA driver", "install the NVIDIA driver, or give this container the GPU; nvidia-smi must work"},
    {"NVIDIA driver", "update the NVIDIA driver to one for CUDA 12 or later"},
    {"nvrtc", "install the CUDA Toolkit, or scand's wheel with its extra cu13 or cu12; or name NVRTC's "
              "folder in SCAND_NVRTC_PATH"},
    {"compile for this GPU",
     "install an NVRTC that is as new as the GPU, and no newer than its driver's CUDA"},
    {"NVRTC", "install a CUDA Toolkit of 12.3 or later"},
    {"CUDA sees", "check scand's --gpu and CUDA_VISIBLE_DEVICES against scand --list-gpus"},
    {"needs sm_", "choose a newer GPU with scand's --gpu"},
    {"", "as the daemon's user, check nvidia-smi, CUDA_VISIBLE_DEVICES and the access to /dev/nvidia*"},
};

/* Returns the number of problems, as the examine functions do: 1 if there is advice, and otherwise 0. */
static int print_finding(const char *finding, const char *detail, const char *advice)
{
    printf("%-9s%s", advice ? "problem" : "ok", finding);
    print_text(detail);
    putchar('\n');
    if (advice)
        printf("  to do  %s\n", advice);
    return advice != NULL;
}

static const char *connection_advice(const scand_error *err)
{
    if (err->code == SCAND_ERR_LIMIT)
        return "close other clients, or start scand with a higher limit";
    if (err->code == SCAND_ERR_PROTOCOL)
        return "use a scanctl and a scand of the same version";
    if (strstr(err->message, "no answer"))
        return "its daemon is stopped, hung or not starting: send it SIGCONT, or read its log and restart it";
    if (strstr(err->message, strerror(EACCES)))
        return "join the group that may write to the socket, and log in again";
    if (strstr(err->message, strerror(ECONNREFUSED)))
        return "its daemon has ended: read its log, and start it again";
    return "start scand, name its socket in SCAND_SOCKET, or run your program under scanctl run --";
}

static bool is_gpu_lazy(const Wire__Status *status)
{
    return status->why_no_gpu && strstr(status->why_no_gpu, "CUDA is not started");
}

static int examine_gpu(const Wire__Status *status)
{
    if (!status->why_no_gpu) {
        for (size_t i = 0; i < status->n_engines; i++)
            if (strcmp(status->engines[i]->name, "gpu") == 0)
                print_finding("the GPU is ", status->engines[i]->description, NULL);
        return 0;
    }
    size_t remedy = 0;
    while (!strstr(status->why_no_gpu, gpu_remedies[remedy].words))
        remedy++;
    return print_finding("no GPU: ", status->why_no_gpu, gpu_remedies[remedy].advice);
}

static int examine_engines(const char *path, const Wire__Status *status)
{
    scand_client *client;
    scand_error err = {0};
    if (scand_connect(path, &client, &err) < 0)
        return print_finding("no job can be tried: ", err.message, connection_advice(&err));
    int problems = 0;
    for (uint32_t engine = SCAND_ENGINE_CPU;
         engine <= (status->why_no_gpu ? SCAND_ENGINE_CPU : SCAND_ENGINE_GPU); engine++) {
        const char *name = engine == SCAND_ENGINE_CPU ? "CPU" : "GPU";
        bool is_right = trial_run(client, engine, &err) == 0;
        char finding[64];
        snprintf(finding, sizeof finding, "a job on the %s %s", name,
                 is_right ? "gives the right result" : "fails: ");
        const char *advice = err.code == SCAND_ERR_LIMIT
                                 ? "start scand with a higher limit"
                                 : "read the daemon's log, and check nvidia-smi -q for errors";
        problems += print_finding(finding, is_right ? NULL : err.message, is_right ? NULL : advice);
    }
    scand_disconnect(client);
    return problems;
}

/* ---- How the daemon shares the GPU with a program that has a CUDA context of its own ---- */

static bool has_mps(void)
{
    const char *folder = getenv("CUDA_MPS_PIPE_DIRECTORY");
    char control[PATH_MAX];
    snprintf(control, sizeof control, "%s/control", folder && *folder ? folder : "/tmp/nvidia-mps");
    return access(control, F_OK) == 0;
}

/* It asks nvidia-smi, since a daemon that started CUDA to find out would have taken the GPU. */
static int examine_sharing(void)
{
    /* NOLINTNEXTLINE(cert-env33-c): the command is a constant */
    FILE *modes = popen("timeout 10 nvidia-smi --query-gpu=compute_mode --format=csv,noheader 2>&1", "re");
    bool is_exclusive = false;
    for (char line[256]; modes && fgets(line, sizeof line, modes);)
        is_exclusive |= strstr(line, "Exclusive") != NULL;
    if (!modes || pclose(modes) != 0)
        return 0;
    if (has_mps())
        return print_finding("MPS is on: programs' own kernels run side by side with the daemon's", NULL,
                             NULL);
    if (is_exclusive)
        return print_finding("a GPU is in exclusive-process mode: only the daemon or a program can use it, ",
                             "whichever starts CUDA first",
                             "if the program uses CUDA too, run it under scanctl run --mps --");
    return print_finding("MPS is off: the GPU switches between the daemon and a program that uses CUDA too. ",
                         "That is slow for small jobs, and scanctl run --mps avoids it", NULL);
}

/* ---- Limits and logs ---- */

static bool is_nearly_full(uint64_t used, uint64_t limit)
{
    return limit != UNLIMITED && used >= limit - limit / 10;
}

static bool is_short(const Wire__Status *status, size_t index)
{
    const Wire__Quota *quota = status->quotas[index];
    bool is_found = is_nearly_full(quota->used, quota->limit);
    for (size_t i = 0; i < status->n_users; i++)
        is_found |= is_nearly_full(status->users[i]->used[index], quota->user_limit);
    return is_found;
}

static int examine_limits(const Wire__Status *status)
{
    int problems = 0;
    for (size_t i = 0; i < status->n_quotas; i++)
        if (is_short(status, i))
            problems +=
                print_finding("at or near the limit on ", status->quotas[i]->name,
                              "see who holds them with scanctl status, or start scand with a higher limit");
    return problems ? problems : print_finding("no limit of the daemon's or a user's is near", NULL, NULL);
}

/* The logs of the daemons that this user's programs have started, each with its last line. */
static void list_logs(void)
{
    char pattern[PATH_MAX], last[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/scand-*/log", launch_parent_folder());
    last_log_path(last);
    glob_t logs = {0};
    glob(pattern, 0, NULL, &logs);
    for (size_t i = 0; i <= logs.gl_pathc; i++) {
        const char *path = i < logs.gl_pathc ? logs.gl_pathv[i] : last;
        struct stat file;
        FILE *log = lstat(path, &file) == 0 && file.st_uid == geteuid() ? fopen(path, "re") : NULL;
        if (!log)
            continue;
        print_finding(path == last ? "an earlier daemon left the log " : "a running daemon logs to ", path,
                      NULL);
        char line[1024] = "";
        while (fgets(line, sizeof line, log))
            line[strcspn(line, "\n")] = 0;
        fclose(log);
        if (*line)
            printf("  last   "), print_text(line), putchar('\n');
    }
    globfree(&logs);
}

/* Only a daemon can tell whether a daemon would get the GPU. */
static void examine_private_daemon(void)
{
    struct membership daemon = {0};
    const Wire__Status *status;
    if (private_daemon_start(&daemon, &(struct launch){LAUNCH_ONCE, .options = (const char *[]){NULL}}) ==
            0 &&
        status_fetch(daemon.reply.socket_path, &status, NULL) == 0) {
        print_finding("a private daemon starts", NULL, NULL);
        examine_gpu(status);
        examine_engines(daemon.reply.socket_path, status);
    } else {
        print_finding("no private daemon starts", NULL,
                      "put scand beside scanctl or on PATH, and check TMPDIR");
    }
    membership_end(&daemon, true);
}

static const struct option_spec doctor_option_specs[] = {{"--socket", "PATH", .help = SOCKET_HELP},
                                                         {.name = NULL}};

static int scanctl_doctor(struct arguments *arguments)
{
    if (!subcommand_parse(arguments))
        return EXIT_USAGE;

    const char *path = arguments->given[0], *variable = getenv("SCAND_SOCKET");
    bool is_named = path || (variable && *variable);
    const Wire__Status *status;
    scand_error err;
    scand_client *client = NULL;
    int exit_status, code = status_fetch(path, &status, &err);
    if (code == SCAND_ERR_NO_DAEMON && !is_named && scand_connect(NULL, &client, &err) == 0) {
        print_finding("no daemon was running, and a program starts its own", NULL, NULL);
        code = status_fetch(NULL, &status, &err);
    }
    int problems = code == 0 ? examine_sharing() : 0;
    /* In exclusive-process mode, starting CUDA could take the GPU from a program. */
    if (code == 0 && is_gpu_lazy(status) && !problems &&
        (client || scand_connect(path, &client, &err) == 0)) {
        scand_gpu_name(client);
        code = status_fetch(path, &status, &err);
    }
    if (code == 0) {
        print_finding("a daemon answers: scand ", status->version, NULL);
        problems += is_gpu_lazy(status) ? print_finding("", status->why_no_gpu, NULL) : examine_gpu(status);
        problems += examine_limits(status);
        problems += examine_engines(path, status);
        exit_status = problems ? EXIT_FAILED : 0;
    } else {
        print_finding("", err.message, connection_advice(&err));
        exit_status = err.code == SCAND_ERR_NO_DAEMON ? EXIT_NO_DAEMON : EXIT_FAILED;
    }
    if (!is_named)
        list_logs();
    scand_disconnect(client);
    if (flush_output() != 0)
        return EXIT_FAILED;
    if (exit_status == EXIT_NO_DAEMON)
        examine_private_daemon();
    return flush_output() != 0 ? EXIT_FAILED : exit_status;
}

const struct subcommand doctor_command = {
    .name = "doctor",
    .run = scanctl_doctor,
    .options = doctor_option_specs,
    .usage = "[OPTION]...",
    .summary = "why the GPU or the daemon is not being used, and what to do",
    .about =
        "Checks that a daemon answers or can be started, that it has a GPU and can share it with programs' "
        "own CUDA contexts, that no limit is near and that a job on each engine is right, and says what to "
        "do if not. It exits with 1 if it finds a problem, and with 3 if no daemon answers.\n",
    .examples = "scanctl doctor\n"
                "scanctl run -- scanctl doctor                # would a private daemon get the GPU?\n"};
