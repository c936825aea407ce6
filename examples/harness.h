/* What particles.c and conjugate_gradients.c share: their arguments, errors, operators, arrays and clock. */
#ifndef HARNESS_H
#define HARNESS_H

#include <scand.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *program;
static uint32_t where = SCAND_DEVICE, engine = SCAND_ENGINE_AUTO;
static scand_error err;

static void require(bool condition, const char *message)
{
    if (!condition) {
        fprintf(stderr, "%s: %s\n", program, message);
        exit(EXIT_FAILURE);
    }
}

/* Takes [NUMBER] [cpu], and returns that number, which is from 1 to `most`. */
static uint64_t parse_arguments(int argc, char **argv, uint64_t by_default, uint64_t most, const char *usage)
{
    program = argv[0];
    if (argc > 1 && strcmp(argv[argc - 1], "cpu") == 0) {
        where = SCAND_HOST;
        engine = SCAND_ENGINE_CPU;
        argc--;
    }
    char *end = "";
    uint64_t number = argc > 1 ? strtoull(argv[1], &end, 10) : by_default;
    require(argc <= 2 && !*end && number >= 1 && number <= most, usage);
    return number;
}

static scand_op *compile(const char *name, const char *source)
{
    scand_op *op;
    require(scand_op_create(NULL, name, source, strlen(source), &op, &err) == 0, err.message);
    return op;
}

/* Of so many bytes. */
static scand_array zeros(uint64_t size, uint32_t type)
{
    scand_array array = {.type = type};
    require(scand_buffer_create(NULL, where, size, &array.buffer, &err) == 0, err.message);
    return array;
}

static double seconds(void)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
