#include "common/operator/source.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

enum { MAX_STEPS = 500000, BYTES_PER_STEP = 32, CHUNK_SIZE = 64 * 1024, SHOWN_NAME_LENGTH = 64 };

struct source_chunk {
    struct source_chunk *next;
    size_t used, size;
    char bytes[];
};

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The end of a long name, on one line, so that the reason still fits in the message. */
static void show_file_name(const char *name, char shown[static SHOWN_NAME_LENGTH + 1])
{
    size_t length = strlen(name);
    if (length > SHOWN_NAME_LENGTH) {
        shown = stpcpy(shown, "...");
        for (name += length - (SHOWN_NAME_LENGTH - 3); continues_character(*name);)
            name++;
    }
    for (; *name; name++)
        *shown++ = (char)((unsigned char)*name < ' ' || *name == 0x7f ? '?' : *name);
    *shown = 0;
}

void source_fail(struct source *source, int code, const char *at, const char *format, ...)
{
    unsigned line = 1, column = 1;
    for (const char *c = source->text; c < at; c++) {
        bool ends_line = *c == '\n' || (*c == '\r' && (c + 1 == source->end || c[1] != '\n'));
        line += ends_line;
        column = ends_line ? 1 : column + !continues_character(*c);
    }
    char name[SHOWN_NAME_LENGTH + 1], reason[sizeof source->error.message];
    show_file_name(source->file_name, name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    error_set(&source->error, code, "%s:%u:%u: %s", name, line, column, reason);
    longjmp(source->escape, 1);
}

void source_fail_for_memory(struct source *source)
{
    source_fail(source, SCAND_ERR_NO_MEMORY, source->reached, "out of memory");
}

void source_spend(struct source *source, uint64_t steps)
{
    source->steps += steps;
    if (source->steps > MAX_STEPS)
        source_fail(source, SCAND_ERR_LIMIT, source->reached,
                    "the file as a whole is too large once its calls are inlined and its structs "
                    "taken apart: remove the helpers and variables that it does not need");
}

void *source_allocate(struct source *source, size_t count, size_t size)
{
    size_t bytes = divide_up(count * size, 8) * 8;
    source_spend(source, bytes / BYTES_PER_STEP);
    struct source_chunk *chunk = source->chunks;
    if (!chunk || chunk->size - chunk->used < bytes) {
        size_t room = max_u64(bytes, CHUNK_SIZE);
        chunk = calloc(1, sizeof *chunk + room);
        if (!chunk)
            source_fail_for_memory(source);
        *chunk = (struct source_chunk){.next = source->chunks, .size = room};
        source->chunks = chunk;
    }
    chunk->used += bytes;
    return chunk->bytes + chunk->used - bytes;
}

void *source_copy(struct source *source, const void *items, size_t count, size_t size)
{
    return memcpy(source_allocate(source, count, size), items, count * size);
}

void source_release(struct source *source)
{
    while (source->chunks) {
        struct source_chunk *chunk = source->chunks;
        source->chunks = chunk->next;
        free(chunk);
    }
}
