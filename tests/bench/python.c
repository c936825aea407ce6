/* PyTorch, NumPy and pandas as rivals. Each has a process of rival.py, started on first use, which shares a
 * file with us: we fill it, poison it and check it, as we do for every other side. */
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/bench/moves.h"

#define SCRIPT "tests/bench/rival.py"

/* The shared file is a region of inputs and one of outputs. Only the pages in use take memory. */
#define REGION_BYTES GPU_FIXTURE_BYTES

enum { SHARED_FD = 3 };

struct script {
    const char *name, *module;
    bool was_started, has_greeted;
    FILE *answers; /* its socket, on which we also ask; NULL if the script is not running */
    uint8_t *in, *out;
    char label[24];
};

static struct script scripts[] = {
    [PYTORCH] = {"PyTorch", .module = "torch"},
    [NUMPY] = {"NumPy", .module = "numpy"},
    [PANDAS] = {"pandas", .module = "pandas"},
};

static int share_file(struct script *script)
{
    int fd = memfd_create("bench", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, 2 * REGION_BYTES) < 0 ||
        (script->in = mmap(NULL, 2 * REGION_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
        die("cannot share memory with %s: %m", script->name);
    script->out = script->in + REGION_BYTES;
    return fd;
}

/* The script ends when its socket closes. Returns an errno value. */
static int spawn(struct script *script)
{
    int shared = share_file(script), ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        !(script->answers = fdopen(ends[0], "r")))
        die("cannot make a socket for %s: %m", script->name);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, shared, SHARED_FD);
    char *arguments[] = {"python3", SCRIPT, (char *)script->module, NULL};
    int error = posix_spawnp(&(pid_t){0}, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    close(shared);
    return error;
}

static void stop(struct script *script)
{
    fclose(script->answers);
    script->answers = NULL;
}

void library_start(enum library library)
{
    struct script *script = &scripts[library];
    if (script->was_started)
        return;
    script->was_started = true;
    snprintf(script->label, sizeof script->label, "no %s", script->name);
    int error = spawn(script);
    if (error) {
        printf("     %s is left out: cannot run python3: %s\n", script->name, strerror(error));
        stop(script);
    }
}

static void await_greeting(struct script *script)
{
    char version[16], greeting[256] = "the script did not start; run this from the repository's root\n";
    script->has_greeted = true;
    if (fgets(greeting, sizeof greeting, script->answers) &&
        sscanf(greeting, "ready %15[0-9.]", version) == 1) {
        snprintf(script->label, sizeof script->label, "%s %s", script->name, version);
        return;
    }
    printf("     %s is left out: %s", script->name, greeting);
    stop(script);
}

/* Sends a line, and returns the number that comes back. */
static uint64_t ask(struct script *script, const char *request)
{
    if (!script->answers)
        return 0;
    char answer[32];
    if (send(fileno(script->answers), request, strlen(request), MSG_NOSIGNAL) >= 0 &&
        fgets(answer, sizeof answer, script->answers))
        return strtoull(answer, NULL, 10);
    fault("%s has ended", script->name);
    stop(script);
    return 0;
}

static uint64_t run_script(void *script)
{
    return ask(script, "run\n");
}

static void load(struct script *script, const struct task *task)
{
    char request[128];
    int length = sprintf(request, "load %s %u", task->kind == SCAND_SCAN ? "cumsum" : "sum", task->axis);
    for (uint32_t i = 0; i < task->rank; i++)
        length += sprintf(request + length, " %" PRIu64, task->extents[i]);
    sprintf(request + length, "\n");
    ask(script, request);
}

bool library_is_there(enum library library, struct row *row)
{
    struct script *script = &scripts[library];
    library_start(library);
    if (script->answers && !script->has_greeted)
        await_greeting(script);
    snprintf(row->rival, sizeof row->rival, "%s", script->label);
    return script->answers;
}

uint64_t numpy_cumsum_file(const char *folder)
{
    char request[PATH_MAX + sizeof "file \n"];
    snprintf(request, sizeof request, "file %s\n", folder);
    return ask(&scripts[NUMPY], request);
}

void measure_library(enum library library, const struct task *task, struct row *row)
{
    if (!library_is_there(library, row))
        return;
    struct script *script = &scripts[library];
    task_fill_values(task, script->in);
    poison(script->out, task_places(task).out_size);
    load(script, task);
    row->rival_ns = measure_briefly(run_script, script).ns;
    ask(script, "store\n");
    task_check(task, script->out, script->name, ROUGHLY);
}

/* Returns how many ways the library has. */
static uint64_t load_move(struct script *script, const struct move *move)
{
    char request[128];
    snprintf(request, sizeof request, "move %s %" PRIu64 " %u %" PRIu64 " %" PRIu64 "\n", move->kind->name,
             move->count, move->words, move->input_at[1], move->out_size);
    return ask(script, request);
}

/* Only a way that is the fastest so far is checked. */
void measure_library_move(enum library library, const struct move *move, struct row *row)
{
    if (!library_is_there(library, row))
        return;
    struct script *script = &scripts[library];
    move_fill(move, script->in);
    for (uint64_t ways = load_move(script, move); ways > 0; ways--) {
        poison(script->out, move->out_size);
        ask(script, "next\n");
        if (row_offer_rival(row, script->label, measure_briefly(run_script, script).ns)) {
            ask(script, "store\n");
            move_check(move, script->out, script->name, SUMMED_IN_F32);
        }
    }
}

const char *python_command(const char *program, const char *arguments)
{
    static char command[3 * PATH_MAX];
    snprintf(command, sizeof command,
             "PYTHONPATH=client/python:tests/bench LD_LIBRARY_PATH='%s':$LD_LIBRARY_PATH python3 -B %s %s",
             beside_us("../lib"), program, arguments);
    return command;
}
