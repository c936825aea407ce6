/* The daemon's command line, and the defaults that its surroundings give. */
#ifndef SCAND_OPTIONS_H
#define SCAND_OPTIONS_H

#include <limits.h>
#include <stdbool.h>

#include "daemon/limits.h"
#include "daemon/log.h"
#include "scand.h"

struct options {
    enum { ACTION_SERVE, ACTION_LIST_GPUS, ACTION_HELP, ACTION_VERSION } action;
    char socket[PATH_MAX];
    char cache_dir[PATH_MAX]; /* empty: none */
    uint32_t engine;          /* SCAND_ENGINE_ */
    int gpu;
    bool names_gpu;
    unsigned threads;
    struct limits limits;
    enum log_level log_level;
};

extern const char options_help[];

/* Every failure is bad usage. */
int options_parse(int argc, char **argv, struct options *options, scand_error *err);

#endif
