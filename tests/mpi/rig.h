/* Tests that every rank runs together. They need only MPI, so that they can be built on a cluster.
 * All ranks draw the same random numbers, so each knows the whole array, and checks its own part. */
#ifndef SCAND_TEST_MPI_RIG_H
#define SCAND_TEST_MPI_RIG_H

#include <scand_mpi.h>
#include <stdbool.h>

#define TEST(name)                                                 \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        test_register(#name, name);                                \
    }                                                              \
    static void name(void)

/* Fails the test and goes on, since the other ranks will. */
#define CHECK(condition, ...) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, __VA_ARGS__))

#define CHECK_OK(call, err) CHECK((call) == 0, "%s", (err).message)

enum { POISON = 0x5a, MAX_RANKS = 256 };

extern int rank, ranks;
extern uint32_t engine; /* from $SCAND_TEST_ENGINE */

uint64_t random_bits(void);

/* Poisoned memory that lasts until the test ends: ordinary, or in a buffer of the default client. */
void *own_memory(size_t size);
void *shared_memory(size_t size);

/* The same bytes on the device, and the way back. */
scand_array upload(const void *shared, size_t size, uint32_t type);
void download(scand_array device, void *shared, size_t size);

bool is_poison(const void *data, size_t size);

/* How an array is cut: this rank has `count` of its `length` elements, from `first` on. */
struct cut {
    size_t length, first, count;
};

enum shape { UNEVEN, EMPTY_ENDS, ALTERNATE, ONLY_ONE_RANK, ALL_EMPTY, SHAPE_LIMIT };

/* No rank gets more than `most`. */
struct cut cut_draw(enum shape shape, size_t most);

void test_register(const char *name, void (*function)(void));
void test_fail(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));

#endif
