/* The daemon's command line, and the defaults that its surroundings give. */
#ifndef SCAND_OPTIONS_H
#define SCAND_OPTIONS_H

#include <limits.h>

#include "daemon/limits.h"
#include "daemon/log.h"

struct options {
    enum { ACTION_SERVE, ACTION_LIST_GPUS, ACTION_HELP, ACTION_VERSION } action;
    char socket[PATH_MAX];
    char cache_dir[PATH_MAX]; /* empty: none */
    uint32_t engine;          /* SCAND_ENGINE_ */
    int gpu;
    bool names_gpu, is_gpu_lazy;
    unsigned threads;
    struct limits limits;
    uint32_t log_level; /* enum log_level */
};

extern const char options_help[];

/* `words` follow the program's name, up to a NULL. Every failure is bad usage. */
int options_parse(char **words, struct options *options, scand_error *err);

#endif
