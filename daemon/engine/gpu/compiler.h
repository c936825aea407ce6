/* NVRTC, opened at run time. It needs no GPU, and any number of threads may compile at once. */
#ifndef SCAND_GPU_COMPILER_H
#define SCAND_GPU_COMPILER_H

#include <stdbool.h>
#include <stddef.h>

#include "scand.h"

struct bytes {
    void *data; /* from malloc */
    size_t size;
};

struct compiler;

/* Opens the newest NVRTC that knows the architecture, and whose code that driver can load; 13000 is
 * CUDA 13.0. */
int compiler_create(int driver_version, int architecture, struct compiler **out, scand_error *err);
void compiler_destroy(struct compiler *compiler);

/* 90 is sm_90. */
bool compiler_knows(const struct compiler *compiler, int architecture);

/* Makes a cubin of `program`, which may include the files of kernel_sources. */
int compiler_compile(const struct compiler *compiler, const char *program, struct bytes *cubin,
                     scand_error *err);

/* All that decides that cubin: the compiler's build, its options and every source. */
int compiler_key(const struct compiler *compiler, const char *program, struct bytes *key, scand_error *err);

#endif
