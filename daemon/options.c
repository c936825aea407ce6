#include "daemon/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/suggest.h"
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
    "connection, and so on. Defaults for all, a user and a connection; where one is left out,\n"
    "it is the limit before it:\n"
    "  --connection-limit  4096, 1024\n"
    "  --map-limit         bytes of host buffers: physical memory\n"
    "  --pin-limit         those pinned for the GPU, past which they are staged: half of that\n"
    "  --device-limit      bytes of device buffers: the GPU's memory less 1G\n"
    "  --buffer-limit      48K, 32K, 16K\n"
    "  --operator-limit    32K, 8K, 256\n"
    "  --job-limit         jobs in flight: 1M, 512K, 1024\n"
    "  --hello-timeout S   seconds that a new connection has to speak. Default: 30\n"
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

/* Returns the number, or a negative code. */
static int parse_number(const char *flag, const char *text, int least, int most, scand_error *err)
{
    uint64_t value;
    const char *end = parse_digits(text, &value);
    if (!end || *end || value < (uint64_t)least || value > (uint64_t)most)
        return fail(err, SCAND_ERR_INVALID, "%s takes a number from %d to %d, not \"%s\"", flag, least, most,
                    text);
    return (int)value;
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

/* Returns the position of `text` among the choices, which are written "a|b|c", or a negative code. */
static int parse_choice(const char *flag, const char *text, const char *choices, scand_error *err)
{
    const char *choice = choices;
    for (int position = 0; *choice; position++) {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncmp(text, choice, length) == 0)
            return position;
        choice += length + (choice[length] == '|');
    }
    return fail(err, SCAND_ERR_INVALID, "%s takes %s, not \"%s\"", flag, choices, text);
}

static int parse_path(const char *flag, const char *text, char path[PATH_MAX], scand_error *err)
{
    if (snprintf(path, PATH_MAX, "%s", text) >= PATH_MAX)
        return fail(err, SCAND_ERR_INVALID, "%s takes a path of under %d bytes", flag, PATH_MAX);
    return 0;
}

/* ---- Flags ---- */

enum { LIMIT_FLAGS = QUOTA_COUNT * SCOPE_COUNT, FIRST_LIMIT_FLAG = 256 };

static const struct option plain_flags[] = {
    {"socket", required_argument, NULL, 's'},        {"engine", required_argument, NULL, 'e'},
    {"gpu", required_argument, NULL, 'g'},           {"threads", required_argument, NULL, 't'},
    {"hello-timeout", required_argument, NULL, 'H'}, {"cache-dir", required_argument, NULL, 'c'},
    {"log-level", required_argument, NULL, 'l'},     {"help", no_argument, NULL, 'h'},
    {"list-gpus", no_argument, NULL, 'L'},           {"version", no_argument, NULL, 'v'},
};

/* `flags` starts as zeros, and has room for one more than all. */
static void list_flags(struct option *flags)
{
    flags = mempcpy(flags, plain_flags, sizeof plain_flags);
    for (int i = 0; i < LIMIT_FLAGS; i++) {
        const char *flag = quotas[i / SCOPE_COUNT].flags[i % SCOPE_COUNT];
        if (flag)
            *flags++ = (struct option){flag + strlen("--"), required_argument, NULL, FIRST_LIMIT_FLAG + i};
    }
}

static int apply_limit(int index, const char *value, struct limits *limits, scand_error *err)
{
    int quota = index / SCOPE_COUNT, scope = index % SCOPE_COUNT;
    return parse_limit(quotas[quota].flags[scope], value, quotas[quota].least, &limits->most[quota][scope],
                       err);
}

/* `word` is the argument that the flag was found in. */
static int apply_flag(int flag, const char *word, const char *value, struct options *options,
                      scand_error *err)
{
    if (flag >= FIRST_LIMIT_FLAG)
        return apply_limit(flag - FIRST_LIMIT_FLAG, value, &options->limits, err);
    int parsed;
    switch (flag) {
    case 's':
        return parse_path("--socket", value, options->socket, err);
    case 'c':
        return parse_path("--cache-dir", value, options->cache_dir, err);
    case 'H':
        parsed = parse_number("--hello-timeout", value, 1, INT_MAX, err);
        options->limits.hello_seconds = (unsigned)parsed;
        return parsed;
    case 'g':
        options->names_gpu = true;
        return options->gpu = parse_number("--gpu", value, 0, INT_MAX, err);
    case 't':
        parsed = parse_number("--threads", value, 1, MAX_THREADS, err);
        options->threads = (unsigned)parsed;
        return parsed;
    case 'e':
        parsed = parse_choice("--engine", value, "auto|cpu|gpu", err);
        options->engine = (uint32_t)parsed;
        return parsed;
    case 'l':
        parsed = parse_choice("--log-level", value, "error|warning|info|debug", err);
        options->log_level = (enum log_level)parsed;
        return parsed;
    case 'L':
        options->action = ACTION_LIST_GPUS;
        return 0;
    case 'h':
    case 'v':
        options->action = flag == 'h' ? ACTION_HELP : ACTION_VERSION;
        return 0;
    case ':':
        return fail(err, SCAND_ERR_INVALID, "%s needs a value", word);
    default:
        return fail(err, SCAND_ERR_INVALID, "unknown option \"%s\"", word);
    }
}

/* getopt_long takes abbreviations, which the next new flag would break. */
static int check_long_flag(const struct option *flags, const char *word, scand_error *err)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    struct suggestion suggestion = {.typed = name};
    for (; flags->name; flags++) {
        if (strcmp(flags->name, name) == 0)
            return flags->has_arg == no_argument && strchr(word, '=')
                       ? fail(err, SCAND_ERR_INVALID, "--%s takes no value", name)
                       : 0;
        suggestion_consider(&suggestion, flags->name);
    }
    if (suggestion.nearest)
        return fail(err, SCAND_ERR_INVALID, "unknown option \"%s\" (did you mean --%s?)", word,
                    suggestion.nearest);
    return fail(err, SCAND_ERR_INVALID, "unknown option \"%s\"", word);
}

int options_parse(int argc, char **argv, struct options *options, scand_error *err)
{
    struct option flags[COUNT_OF(plain_flags) + LIMIT_FLAGS + 1] = {0};
    list_flags(flags);
    set_defaults(options);
    optind = 1;
    while (optind < argc) {
        const char *word = argv[optind];
        int flag = getopt_long(argc, argv, "+:h", flags, NULL);
        if (flag == -1)
            break;
        int status = word[1] == '-' ? check_long_flag(flags, word, err) : 0;
        if (status == 0)
            status = apply_flag(flag, word, optarg, options, err);
        if (status < 0)
            return status;
    }
    if (optind < argc)
        return fail(err, SCAND_ERR_INVALID, "unexpected argument \"%s\"", argv[optind]);
    return 0;
}
