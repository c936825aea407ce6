/* The files of kernels/ and those that they include, which the build embeds in the daemon. */
#ifndef SCAND_GPU_SOURCES_H
#define SCAND_GPU_SOURCES_H

struct source_file {
    const char *name, *text;
};

/* Ends with a NULL name. */
extern const struct source_file kernel_sources[];

#endif
