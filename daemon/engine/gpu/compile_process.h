/* A compile in a process of its own. NVRTC cannot be interrupted or told to spare memory, but a process can
 * be killed; and when it ends, all that it took returns. Any thread. */
#ifndef SCAND_GPU_COMPILE_PROCESS_H
#define SCAND_GPU_COMPILE_PROCESS_H

#include "daemon/engine/engine.h"
#include "daemon/engine/gpu/compiler.h"

/* What compiler_create is to be given there. */
struct compile_target {
    int driver_version, architecture;
};

/* As compiler_compile, by this same program, whose main must call gpu_compile_main. Past a limit it fails
 * with SCAND_ERR_LIMIT. */
int compile_in_child(struct compile_target target, const struct compile_limits *limits, const char *program,
                     struct bytes *cubin, scand_error *err);

#endif
