/* Scans of short and empty segments on one thread, each beside the plain loop for that way of cutting. Equal
 * lengths are the loop's best case, since its branches are then predicted. */
#include <math.h>
#include <stdio.h>

#include "tests/bench/bench.h"

enum { ROOM = 1 << 24 }; /* for elements, and for segments */

enum way { LENGTH, OFFSETS, HEADS, KEYS };

struct cutting {
    enum way way;
    unsigned least, most;   /* lengths are drawn from these */
    unsigned one_in, usual; /* only one in so many is drawn; the others are `usual`, which is less */
};

static const struct cutting cuttings[] = {
    {LENGTH, 1, 1, 1, 0},  {LENGTH, 2, 2, 1, 0},   {LENGTH, 3, 3, 1, 0},     {LENGTH, 4, 4, 1, 0},
    {LENGTH, 6, 6, 1, 0},  {LENGTH, 12, 12, 1, 0}, {OFFSETS, 1, 1, 1, 0},    {OFFSETS, 4, 4, 1, 0},
    {OFFSETS, 0, 2, 1, 0}, {OFFSETS, 4, 4, 10, 0}, {OFFSETS, 4, 4, 1000, 3}, {HEADS, 3, 3, 1, 0},
    {HEADS, 1, 6, 1, 0},   {KEYS, 3, 3, 1, 0},     {KEYS, 1, 6, 1, 0},
};

/* These lie in the fixture's buffer. Elements have 4 bytes. */
struct arrays {
    uint32_t in[ROOM], ours[ROOM], theirs[ROOM], keys[ROOM];
    uint8_t heads[ROOM];
    int64_t offsets[ROOM + 1];
};

struct segmented {
    struct cutting cutting;
    uint64_t count, segment_count;
    struct arrays *arrays;
};

#define ADD(a, b) ((a) + (b))
#define GREATER(a, b) ((b) > (a) ? (b) : (a))

/* The values are small integers, so their sums are exact in any type. */
#define DEFINE_FOLD(name, T, COMBINE, identity)                                      \
    static void name##_fill(void *in)                                                \
    {                                                                                \
        for (uint64_t i = 0; i < ROOM; i++)                                          \
            ((T *)in)[i] = (T)(random_at(i) % 1000);                                 \
    }                                                                                \
    static uint64_t name##_loop(void *argument)                                      \
    {                                                                                \
        const struct segmented s = *(const struct segmented *)argument;              \
        const T *in = (void *)s.arrays->in;                                          \
        const int64_t *offsets = s.arrays->offsets;                                  \
        const uint8_t *heads = s.arrays->heads;                                      \
        const uint32_t *keys = s.arrays->keys;                                       \
        T *out = (void *)s.arrays->theirs, acc = out[0] = in[0];                     \
        if (s.cutting.way == LENGTH)                                                 \
            for (uint64_t first = 0; first < s.count; first += s.cutting.most) {     \
                acc = identity;                                                      \
                for (uint64_t i = first; i < first + s.cutting.most; i++)            \
                    out[i] = acc = COMBINE(acc, in[i]);                              \
            }                                                                        \
        if (s.cutting.way == OFFSETS)                                                \
            for (uint64_t j = 0; j < s.segment_count; j++) {                         \
                acc = identity;                                                      \
                for (int64_t i = offsets[j]; i < offsets[j + 1]; i++)                \
                    out[i] = acc = COMBINE(acc, in[i]);                              \
            }                                                                        \
        if (s.cutting.way == HEADS)                                                  \
            for (uint64_t i = 1; i < s.count; i++)                                   \
                out[i] = acc = heads[i] ? in[i] : COMBINE(acc, in[i]);               \
        if (s.cutting.way == KEYS)                                                   \
            for (uint64_t i = 1; i < s.count; i++)                                   \
                out[i] = acc = keys[i] != keys[i - 1] ? in[i] : COMBINE(acc, in[i]); \
        return 0;                                                                    \
    }

DEFINE_FOLD(sum_i32, int32_t, ADD, 0)
DEFINE_FOLD(sum_f32, float, ADD, 0)
DEFINE_FOLD(max_f32, float, GREATER, -INFINITY)

static const struct fold {
    const char *op;
    uint32_t type;
    void (*fill)(void *in);
    uint64_t (*loop)(void *segmented);
} folds[] = {
    {"sum", SCAND_I32, sum_i32_fill, sum_i32_loop},
    {"sum", SCAND_F32, sum_f32_fill, sum_f32_loop},
    {"max", SCAND_F32, max_f32_fill, max_f32_loop},
};

static struct segmented cut(struct cutting cutting, struct arrays *arrays)
{
    uint64_t i = 0, j = 0;
    for (arrays->offsets[0] = 0; i + cutting.most <= ROOM && j < ROOM; arrays->offsets[++j] = (int64_t)i) {
        uint64_t bits = random_at(j), length = cutting.least + bits % (cutting.most - cutting.least + 1);
        length = (bits >> 32) % cutting.one_in == 0 ? length : cutting.usual;
        for (uint64_t k = 0; k < length; k++, i++) {
            arrays->heads[i] = k == 0;
            arrays->keys[i] = (uint32_t)j;
        }
    }
    return (struct segmented){cutting, i, j, arrays};
}

static scand_job job_for(const struct fold *fold, const struct segmented *s)
{
    scand_job job = {.op = scand_op_named(fold->op),
                     .engine = SCAND_ENGINE_CPU,
                     .in = scand_array_at(s->arrays->in, fold->type),
                     .out = scand_array_at(s->arrays->ours, fold->type),
                     .extents = {s->count}};
    switch (s->cutting.way) {
    case LENGTH:
        job.segment_length = s->cutting.most;
        break;
    case OFFSETS:
        job.offsets = scand_array_at(s->arrays->offsets, SCAND_I64);
        job.segment_count = s->segment_count;
        break;
    case HEADS:
        job.heads = scand_array_at(s->arrays->heads, SCAND_U8);
        break;
    case KEYS:
        job.keys = scand_array_at(s->arrays->keys, SCAND_U32);
        break;
    }
    return job;
}

static void bench_cutting(const char *name, const struct fold *fold, struct cutting cutting)
{
    static const char *const ways[] = {"length", "offsets", "heads", "keys"};
    struct row row = {name, .rival = "plain loop", .target.speed_up = 1};
    char least[24] = "";
    if (cutting.one_in > 1)
        snprintf(least, sizeof least, "mostly %u, or ", cutting.usual);
    else if (cutting.least < cutting.most)
        snprintf(least, sizeof least, "%u to ", cutting.least);
    snprintf(row.job, sizeof row.job, "%s %s by %s, %s%u", fold->op, scand_type_name(fold->type),
             ways[cutting.way], least, cutting.most);

    struct fixture *fixture = fixture_with_threads(1);
    struct arrays *arrays = (struct arrays *)fixture->memory;
    struct segmented segmented = cut(cutting, arrays);
    fold->fill(arrays->in);
    poison(arrays->ours, sizeof arrays->ours);
    poison(arrays->theirs, sizeof arrays->theirs);
    row.ours_ns =
        measure(request_run, &(struct request){fixture->client, .job = job_for(fold, &segmented)}).ns;
    row.rival_ns = measure_briefly(fold->loop, &segmented).wall_ns;
    if (!are_same(arrays->ours, arrays->theirs, sizeof arrays->ours))
        fault("scand and the plain loop differ");
    print_row(&row);
}

void bench_short_segments(const char *name)
{
    _Static_assert(sizeof(struct arrays) <= HOST_BYTES, "the arrays fit the fixture");
    for (size_t f = 0; f < COUNT_OF(folds); f++)
        for (size_t c = 0; c < COUNT_OF(cuttings); c++)
            bench_cutting(name, &folds[f], cuttings[c]);
}
