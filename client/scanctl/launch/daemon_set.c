#include "client/scanctl/launch/daemon_set.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/lib/transport/local_rank.h"
#include "common/util.h"

struct gpu_list {
    char numbers[MAX_DAEMONS][12];
    unsigned count;
};

static size_t count_words(const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

/* Copies the words and the NULL after them, and returns where that NULL is. */
static const char **append_words(const char **to, const char *const *words)
{
    while ((*to = *words++))
        to++;
    return to;
}

static _Noreturn void exec_lister(int output, const char *const *options)
{
    const char *arguments[count_words(options) + 2];
    append_words(append_words(arguments, (const char *[]){"--list-gpus", NULL}), options);
    if (dup2(output, STDOUT_FILENO) >= 0 && freopen("/dev/null", "w", stderr))
        exec_scand(arguments);
    _exit(EXIT_FAILURE);
}

/* Asks scand, since only it loads CUDA. If it fails the list is empty, and the daemon will say why. */
static void list_gpus(const char *const *options, struct gpu_list *gpus)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0)
        exec_lister(ends[1], options);
    close(ends[1]);
    FILE *list = fdopen(ends[0], "r");
    char line[512];
    while (list && fgets(line, sizeof line, list) && gpus->count < MAX_DAEMONS)
        gpus->count += sscanf(line, "%11[0-9]", gpus->numbers[gpus->count]) == 1;
    if (list)
        fclose(list);
    else
        close(ends[0]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
}

static int launch_for_gpu(struct private_daemon *daemon, const char *socket_path, const char *const *options,
                          const struct gpu_list *gpus, unsigned index)
{
    /* The daemons share one default pin limit. The caller's options come later, and override it. */
    char share[24];
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    snprintf(share, sizeof share, "%" PRIu64, memory / 2 / gpus->count);
    const char *ours[] = {"--gpu", gpus->numbers[index], "--pin-limit", share, NULL};
    const char *arguments[count_words(ours) + count_words(options) + 1];
    append_words(append_words(arguments, ours), options);
    return private_daemon_launch(daemon, socket_path, arguments);
}

static int launch_all(struct daemon_set *set, const char *socket_path, const char *const *options)
{
    struct gpu_list gpus = {0};
    list_gpus(options, &gpus);
    set->count = 1;
    if (gpus.count == 0)
        return private_daemon_launch(&set->daemons[0], socket_path, options);

    int status = launch_for_gpu(&set->daemons[0], socket_path, options, &gpus, 0);
    for (; status == 0 && set->count < gpus.count; set->count++) {
        char path[PATH_MAX];
        nth_socket(set->daemons[0].address.sun_path, set->count, path);
        status = launch_for_gpu(&set->daemons[set->count], path, options, &gpus, set->count);
    }
    return status;
}

int daemon_set_start(struct daemon_set *set, const char *socket_path, const char *const *options)
{
    int status = launch_all(set, socket_path, options); /* all start CUDA in parallel */
    for (unsigned i = 0; status == 0 && i < set->count; i++) {
        scand_client *client = NULL;
        status = private_daemon_await(&set->daemons[i], &client);
        scand_disconnect(client);
    }
    return status;
}

uint64_t daemon_set_supervise(struct daemon_set *set)
{
    uint64_t next = NO_DEADLINE;
    for (unsigned i = 0; i < set->count; i++)
        next = min_u64(next, private_daemon_supervise(&set->daemons[i]));
    return next;
}

/* Stops them last to first: each cleaner inherits the pipes of the earlier ones, and the first removes the
 * folder. */
void daemon_set_stop(struct daemon_set *set)
{
    for (unsigned i = 0; i < set->count; i++)
        private_daemon_signal(&set->daemons[i]);
    while (set->count > 0)
        private_daemon_stop(&set->daemons[--set->count]);
}
