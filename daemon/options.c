#include "daemon/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/cli/arguments.h"
#include "common/error.h"
#include "common/util.h"

enum { MAX_THREADS = 1024 };

const char options_help[] =
    "Usage: scand [OPTION]...\n"
    "Runs scans and reductions for other processes, on a GPU or on the CPU.\n"
    "\n"
    "  --socket PATH      where to listen. Default: $SCAND_SOCKET, else\n"
    "                     $XDG_RUNTIME_DIR/scand/scand.sock, else /run/scand/scand.sock.\n"
    "                     A socket passed by systemd (LISTEN_FDS) is used in its place\n"
    "  --engine auto      use the GPU, if there is one, for the jobs that gain by it (default)\n"
    "  --engine cpu       never load CUDA\n"
    "  --engine gpu       prefer the GPU for every job, and fail to start without one\n"
    "  --lazy-gpu         with --engine auto, start CUDA only when a job or a buffer needs it\n"
    "  --gpu N            which GPU to own, as CUDA counts them. Default: 0\n"
    "  --threads N        threads of the CPU engine. Default: one for each CPU it may use\n"
    "  --cache-dir DIR    where compiled kernels are kept; '' keeps none.\n"
    "                     Default: $XDG_CACHE_HOME/scand, else ~/.cache/scand\n"
    "  --log-level LEVEL  how much to log on standard error. Default: info\n"
    "  --list-gpus        print the GPUs that it could own, of those that --gpu and --engine allow\n"
    "  -h, --help         print this\n"
    "  --version          print the version\n"
    "\n"
    "LEVEL is one of: error warning info debug\n"
    "\n"
    "Limits. Each takes a number such as 4096, 512M or 8G, or none. As written it is for all\n"
    "clients together; --user-map-limit is for each user, --client-map-limit for each\n"
    "connection, and so on. Those on bytes also take a part of what the others leave, such as\n"
    "50%, and default to 99%. Defaults for all, a user and a connection:\n"
    "  --connection-limit  4096, 1024\n"
    "  --map-limit         bytes of host buffers, operators and rings: physical memory\n"
    "  --pin-limit         those pinned for the GPU, past which they are staged: half of that\n"
    "  --device-limit      bytes of device buffers: the GPU's memory less 1G\n"
    "  --buffer-limit      48K, 32K, 16K\n"
    "  --operator-limit    32K, 8K, 256\n"
    "  --job-limit         jobs in flight: 1M, 512K, 1024\n"
    "  --hello-timeout S   seconds that a new connection has to speak. Default: 30\n"
    "  --compile-time S    seconds of a core that compiling one kernel may take. Default: 60\n"
    "  --compile-memory N  bytes that it may take. Default: 1G\n"
    "\n"
    "Examples:\n"
    "  scand                                        # serve until Ctrl-C\n"
    "  scand --engine cpu --threads 4 --socket scand.sock\n"
    "  scand --user-map-limit 8G --client-job-limit 256\n"
    "  scand --list-gpus\n"
    "\n"
    "SIGTERM or SIGINT stops it once the jobs it has accepted are done; a second signal\n"
    "cancels them, as does a wait of 10 s. Exit status: 0 stopped, 1 failed, 2 bad usage.\n";

/* ---- Defaults ---- */

/* Whether the variable has a value; if so, `path` becomes that value and then `rest`. */
static bool path_from(const char *variable, const char *rest, char path[PATH_MAX])
{
    const char *value = getenv(variable);
    return value && *value && snprintf(path, PATH_MAX, "%s%s", value, rest) > 0;
}

static unsigned usable_cpus(void)
{
    cpu_set_t cpus;
    long count =
        sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : (unsigned)min_u64((uint64_t)count, MAX_THREADS);
}

static void set_defaults(struct options *options)
{
    *options = (struct options){
        .socket = "/run/scand/scand.sock",
        .threads = usable_cpus(),
        .limits = limits_default(),
        .log_level = LOG_LEVEL_INFO,
    };
    if (!path_from("SCAND_SOCKET", "", options->socket))
        path_from("XDG_RUNTIME_DIR", "/scand/scand.sock", options->socket);
    if (!path_from("XDG_CACHE_HOME", "/scand", options->cache_dir))
        path_from("HOME", "/.cache/scand", options->cache_dir);
}

/* ---- Values ---- */

/* Returns what follows the digits; NULL if there are none, or too many. */
static const char *parse_digits(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && errno == 0 ? end : NULL;
}

static int parse_number(const char *flag, const char *text, int least, int most, unsigned *out,
                        scand_error *err)
{
    uint64_t value;
    const char *end = parse_digits(text, &value);
    if (!end || *end || value < (uint64_t)least || value > (uint64_t)most)
        return fail(err, SCAND_ERR_INVALID, "%s takes a number from %d to %d, not \"%s\"", flag, least, most,
                    text);
    *out = (unsigned)value;
    return 0;
}

static int parse_limit(const char *flag, const char *text, uint64_t least, uint64_t *size, scand_error *err)
{
    if (strcmp(text, "none") == 0) {
        *size = NO_LIMIT;
        return 0;
    }
    static const char units[] = "KMGT";
    const char *end = parse_digits(text, size);
    const char *unit = end && *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (!end || end[unit ? 1 : 0] || *size > UINT64_MAX >> shift)
        return fail(err, SCAND_ERR_INVALID, "%s takes none, or a number such as 4096, 64K or 8G, not \"%s\"",
                    flag, text);
    *size <<= shift;
    if (*size < least)
        return fail(err, SCAND_ERR_INVALID, "%s must be at least %" PRIu64, flag, least);
    return 0;
}

static int parse_choice(const struct option_spec *flag, const char *text, uint32_t *out, scand_error *err)
{
    char list[CHOICES_TEXT_MAX];
    if (choices_find(flag->choices, text, out))
        return 0;
    return fail(err, SCAND_ERR_INVALID, "%s takes %s, not \"%s\"", flag->name,
                choices_join(flag->choices, "|", list), text);
}

static int parse_path(const char *flag, const char *text, char path[PATH_MAX], scand_error *err)
{
    if (snprintf(path, PATH_MAX, "%s", text) >= PATH_MAX)
        return fail(err, SCAND_ERR_INVALID, "%s takes a path of under %d bytes", flag, PATH_MAX);
    return 0;
}

/* ---- Flags ---- */

static const char *level_name(uint32_t level)
{
    static const char *const names[] = {[LOG_LEVEL_ERROR] = "error",
                                        [LOG_LEVEL_WARNING] = "warning",
                                        [LOG_LEVEL_INFO] = "info",
                                        [LOG_LEVEL_DEBUG] = "debug"};
    return level < COUNT_OF(names) ? names[level] : NULL;
}

static const struct choices level_choices = {level_name, .first = LOG_LEVEL_ERROR};

enum {
    SOCKET,
    ENGINE,
    LAZY_GPU,
    GPU,
    THREADS,
    HELLO_TIMEOUT,
    COMPILE_TIME,
    COMPILE_MEMORY,
    CACHE_DIR,
    LOG_LEVEL,
    HELP,
    LIST_GPUS,
    VERSION,
    FIRST_LIMIT
};

_Static_assert(FIRST_LIMIT + QUOTA_COUNT * SCOPE_COUNT < OPTIONS_MAX,
               "the table of flags has room for the limits");

static int set_limit(struct limits *limits, enum quota quota, enum scope scope, const char *text,
                     scand_error *err)
{
    const char *flag = quotas[quota].flags[scope];
    uint64_t value;
    const char *end = parse_digits(text, &value);
    if (end && strcmp(end, "%") == 0 && quotas[quota].is_bytes && scope != SCOPE_DAEMON) {
        if (value < 1 || value > 100)
            return fail(err, SCAND_ERR_INVALID, "%s takes from 1%% to 100%%, not %s", flag, text);
        limits_set_percent(limits, quota, scope, (uint8_t)value);
        return 0;
    }
    int status = parse_limit(flag, text, quotas[quota].least, &value, err);
    if (status == 0)
        limits_set_number(limits, quota, scope, value);
    return status;
}

static int apply_limit(const char *flag, const char *value, struct limits *limits, scand_error *err)
{
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++)
        for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
            if (quotas[quota].flags[scope] == flag)
                return set_limit(limits, quota, scope, value, err);
    return 0;
}

static int apply_flag(const struct option_spec *flags, int index, const char *value, struct options *options,
                      scand_error *err)
{
    const struct option_spec *flag = &flags[index];
    switch (index) {
    case SOCKET:
        return parse_path(flag->name, value, options->socket, err);
    case CACHE_DIR:
        return parse_path(flag->name, value, options->cache_dir, err);
    case HELLO_TIMEOUT:
        return parse_number(flag->name, value, 1, INT_MAX, &options->limits.hello_seconds, err);
    case COMPILE_TIME:
        return parse_number(flag->name, value, 1, INT_MAX, &options->limits.compile.seconds, err);
    case COMPILE_MEMORY:
        return parse_limit(flag->name, value, 1, &options->limits.compile.bytes, err);
    case GPU:
        options->names_gpu = true;
        return parse_number(flag->name, value, 0, INT_MAX, (unsigned *)&options->gpu, err);
    case LAZY_GPU:
        options->is_gpu_lazy = true;
        return 0;
    case THREADS:
        return parse_number(flag->name, value, 1, MAX_THREADS, &options->threads, err);
    case ENGINE:
        return parse_choice(flag, value, &options->engine, err);
    case LOG_LEVEL:
        return parse_choice(flag, value, &options->log_level, err);
    case HELP:
    case LIST_GPUS:
    case VERSION:
        options->action = index == HELP ? ACTION_HELP : index == VERSION ? ACTION_VERSION : ACTION_LIST_GPUS;
        return 0;
    default:
        return apply_limit(flag->name, value, &options->limits, err);
    }
}

static int refuse_flag(const struct arguments *arguments, const char *word, scand_error *err)
{
    const char *nearest = arguments_suggest(arguments, word, suggestion_consider);
    if (nearest)
        return fail(err, SCAND_ERR_INVALID, "unknown option \"%s\" (did you mean --%s?)", word, nearest);
    return fail(err, SCAND_ERR_INVALID, "unknown option \"%s\"", word);
}

int options_parse(char **words, struct options *options, scand_error *err)
{
    struct option_spec flags[OPTIONS_MAX] = {
        [SOCKET] = {.name = "--socket", .value = "PATH"},
        [ENGINE] = {"--engine", "auto|cpu|gpu", .choices = &engine_choices},
        [LAZY_GPU] = {.name = "--lazy-gpu"},
        [GPU] = {.name = "--gpu", .value = "N"},
        [THREADS] = {.name = "--threads", .value = "N"},
        [HELLO_TIMEOUT] = {.name = "--hello-timeout", .value = "S"},
        [COMPILE_TIME] = {.name = "--compile-time", .value = "S"},
        [COMPILE_MEMORY] = {.name = "--compile-memory", .value = "N"},
        [CACHE_DIR] = {.name = "--cache-dir", .value = "DIR"},
        [LOG_LEVEL] = {"--log-level", "LEVEL", .choices = &level_choices},
        [HELP] = {"--help", .letter = 'h'},
        [LIST_GPUS] = {.name = "--list-gpus"},
        [VERSION] = {.name = "--version"},
    };
    struct option_spec *end = &flags[FIRST_LIMIT];
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++)
        for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
            if (quotas[quota].flags[scope])
                *end++ = (struct option_spec){quotas[quota].flags[scope], .value = "N"};

    set_defaults(options);
    /* A later flag overrides an earlier one, since scanctl run puts its own before the user's. */
    struct arguments arguments = {"scand", flags, words, .is_lenient = true};
    const char *value;
    for (int index; (index = arguments_next(&arguments, &value, err)) != ARGUMENTS_END;) {
        if (index == ARGUMENT_OPERAND)
            return fail(err, SCAND_ERR_INVALID, "unexpected argument \"%s\"", value);
        if (index == ARGUMENT_UNKNOWN)
            return refuse_flag(&arguments, value, err);
        if (index == ARGUMENT_BAD || apply_flag(flags, index, value, options, err) < 0)
            return SCAND_ERR_INVALID;
    }
    return 0;
}
