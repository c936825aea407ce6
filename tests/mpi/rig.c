#include "tests/mpi/rig.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int rank, ranks;
uint32_t engine;

static struct {
    const char *name;
    void (*function)(void);
} tests[64];
static int test_count, failures;
static uint64_t random_state;

static struct holding {
    struct holding *next;
    scand_buffer *buffer;
    _Alignas(16) char bytes[];
} * holdings;

static void require(bool is_ok, const char *message)
{
    if (is_ok)
        return;
    fprintf(stderr, "rank %d: %s\n", rank, message);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

/* ---- Data ---- */

uint64_t random_bits(void)
{
    uint64_t bits = random_state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

void *own_memory(size_t size)
{
    struct holding *holding = malloc(sizeof *holding + size);
    require(holding, "out of memory");
    *holding = (struct holding){.next = holdings};
    holdings = holding;
    return memset(holding->bytes, POISON, size);
}

static scand_buffer *new_buffer(uint32_t where, size_t size)
{
    scand_error err;
    own_memory(0);
    require(scand_buffer_create(NULL, where, size, &holdings->buffer, &err) == 0, err.message);
    return holdings->buffer;
}

void *shared_memory(size_t size)
{
    return memset(scand_buffer_data(new_buffer(SCAND_HOST, size)), POISON, size);
}

static void copy(scand_array from, scand_array to, size_t size)
{
    scand_error err;
    from.type = to.type = SCAND_U8;
    scand_job job = {.kind = SCAND_COPY, .in = from, .out = to, .extents = {size}};
    require(scand_run(NULL, &job, NULL, &err) == 0, err.message);
}

scand_array upload(const void *shared, size_t size, uint32_t type)
{
    scand_array device = {.buffer = new_buffer(SCAND_DEVICE, size), .type = type};
    copy(scand_array_at(shared, 0), device, size);
    return device;
}

void download(scand_array device, void *shared, size_t size)
{
    copy(device, scand_array_at(shared, 0), size);
}

bool is_poison(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    return size == 0 || (bytes[0] == POISON && memcmp(bytes, bytes + 1, size - 1) == 0);
}

struct cut cut_draw(enum shape shape, size_t most)
{
    struct cut cut = {0};
    int chosen = (int)(random_bits() % (unsigned)ranks);
    for (int r = 0; r < ranks; r++) {
        bool is_empty = shape == ALL_EMPTY || (shape == EMPTY_ENDS && (r == 0 || r == ranks - 1)) ||
                        (shape == ALTERNATE && r % 2) || (shape == ONLY_ONE_RANK && r != chosen);
        size_t count = 1 + random_bits() % (r == chosen || random_bits() % 3 ? most : 3);
        if (r == rank)
            cut = (struct cut){cut.length, cut.length, is_empty ? 0 : count};
        cut.length += is_empty ? 0 : count;
    }
    return cut;
}

/* ---- Running ---- */

void test_register(const char *name, void (*function)(void))
{
    tests[test_count].name = name;
    tests[test_count++].function = function;
}

void test_fail(const char *file, int line, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (failures++ < 5)
        fprintf(stderr, "%s:%d: rank %d: %s\n", file, line, rank, message);
}

static bool passes(void (*test)(void))
{
    const char *seed = getenv("SCAND_TEST_SEED");
    random_state = seed ? strtoull(seed, NULL, 0) : 0;
    failures = 0;
    test();
    for (struct holding *next; holdings; holdings = next) {
        next = holdings->next;
        scand_buffer_destroy(holdings->buffer);
        free(holdings);
    }
    int anywhere;
    MPI_Allreduce(&failures, &anywhere, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return anywhere == 0;
}

/* An argument selects the tests that have it in their names. */
int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(ranks >= 4 && ranks <= MAX_RANKS, "these tests need from 4 to 256 ranks");
    const char *name = getenv("SCAND_TEST_ENGINE");
    engine = !name || strcmp(name, "cpu") == 0 ? SCAND_ENGINE_CPU : SCAND_ENGINE_GPU;

    int passed = 0, failed = 0;
    for (int i = 0; i < test_count; i++) {
        if (argc > 1 && !strstr(tests[i].name, argv[1]))
            continue;
        bool is_ok = passes(tests[i].function);
        *(is_ok ? &passed : &failed) += 1;
        if (rank == 0)
            printf("%s  %s\n", is_ok ? "ok  " : "FAIL", tests[i].name);
        fflush(stdout);
    }
    if (rank == 0)
        printf("%d passed, %d failed, with %d ranks\n", passed, failed, ranks);
    MPI_Finalize();
    return failed || !passed;
}
