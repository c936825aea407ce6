#undef NDEBUG
#include "tests/fuzz/fixtures.h"

#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "daemon/server/handles.h"

static struct buffer buffers[BUFFER_LIMIT] = {
    [BUFFER_INPUT] = {.size = 8192},      [BUFFER_OUTPUT] = {.size = 8195},
    [BUFFER_SPARE] = {.size = 4099},      [BUFFER_LARGE] = {.size = MIB},
    [BUFFER_OFFSETS_32] = {.size = 4096}, [BUFFER_OFFSETS_64] = {.size = 8192},
    [BUFFER_RUNS] = {.size = 64 * KIB},   [BUFFER_GPU] = {.size = GIB << 16},
};
static uint8_t *originals[BUFFER_LIMIT];

static const char *const sources[OPERATOR_LIMIT] = {
    /* Three types of three sizes, one with padding, in an order that matters. */
    [OPERATOR_RECORDS] = "typedef struct { unsigned char a; double b; } acc;\n"
                         "typedef struct { short x[3]; } out;\n"
                         "acc load(float x, long index) { return (acc){index, x}; }\n"
                         "acc combine(acc l, acc r) { return (acc){l.a * r.a, l.b * r.a + r.b}; }\n"
                         "acc identity(void) { return (acc){1, 0}; }\n"
                         "out store(acc s) { return (out){{s.a, s.b > 0, 7}}; }\n",
    [OPERATOR_NO_IDENTITY] = "int combine(int a, int b) { return b ? b : a; }\n",
    [OPERATOR_KEEP] = "typedef struct { char a; int b; } in;\n"
                      "_Bool keep(in x) { return x.a < x.b % 99; }\n",
    [OPERATOR_MOST_FIELDS] = "typedef struct { char x[16]; } acc;\n"
                             "acc combine(acc l, acc r) { return r.x[0] ? r : l; }\n",
    [OPERATOR_TOO_MANY_FIELDS] = "typedef struct { char x[17]; } acc;\n"
                                 "acc combine(acc l, acc r) { return r.x[0] ? r : l; }\n",
};
static scand_op operators[OPERATOR_LIMIT];

static void fill(unsigned name, uint8_t *bytes, uint64_t size)
{
    unsigned seed = name, width = name == BUFFER_OFFSETS_32 ? 4 : name == BUFFER_OFFSETS_64 ? 8 : 0;
    for (uint64_t i = 0; i < size; i++) {
        uint8_t noise = (uint8_t)rand_r(&seed);
        if (width)
            bytes[i] = (uint8_t)(nth_offset(i / width) >> i % width * 8);
        else if (name == BUFFER_RUNS)
            bytes[i] = i > 0 && noise >= 8 ? bytes[i - 1] : noise / 4;
        else
            bytes[i] = noise;
    }
}

static void create_host_buffer(unsigned name)
{
    struct buffer *buffer = &buffers[name];
    void *data;
    originals[name] = malloc(max_u64(buffer->size, 1));
    assert(originals[name] && posix_memalign(&data, 4096, buffer->size) == 0);
    fill(name, originals[name], buffer->size);
    buffer->data = memcpy(data, originals[name], buffer->size);
    ASAN_POISON_MEMORY_REGION(data, buffer->size);
}

static void create_operator(unsigned id)
{
    struct user_op *user;
    struct evaluator *evaluator;
    assert(user_op_create("op.c", sources[id], strlen(sources[id]), &user, NULL) == 0);
    assert(evaluator_create(user, EVALUATOR_PORTABLE, &evaluator, NULL) == 0);
    operators[id] = (scand_op){.name = "a user's operator", .user = user, .evaluator = evaluator};
}

void fixtures_create(void)
{
    for (unsigned name = BUFFER_INPUT; name < BUFFER_GPU; name++)
        create_host_buffer(name);
    for (unsigned id = OPERATOR_RECORDS; id < OPERATOR_LIMIT; id++)
        create_operator(id);
}

uint8_t *fixture_original(const struct buffer *buffer)
{
    return originals[buffer - buffers];
}

const scand_op *fixture_operator(uint64_t id)
{
    return id > 0 && id < OPERATOR_LIMIT ? &operators[id] : NULL;
}

/* In place of the daemon's, whose buffers are mappings that AddressSanitizer knows no bounds of. */
struct buffer *buffer_find(struct handle_table *table, uint64_t id)
{
    (void)table;
    return id > 0 && id < BUFFER_LIMIT ? &buffers[id] : NULL;
}
