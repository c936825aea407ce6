/* What the CPU engine's tests share: jobs laid out in guarded memory, and a serial loop to check them by. */
#ifndef SCAND_TESTS_CPU_RIG_H
#define SCAND_TESTS_CPU_RIG_H

#include "tests/support/turns.h"

#define TEST_ON_EACH_ISA(name)         \
    static void name(const char *isa); \
    TEST(name##_in_portable_c)         \
    {                                  \
        name("portable");              \
    }                                  \
    TEST(name##_on_avx2)               \
    {                                  \
        name("avx2");                  \
    }                                  \
    TEST(name##_on_avx512)             \
    {                                  \
        name("avx512");                \
    }                                  \
    static void name(const char *isa)

struct placing {
    uint64_t shift;    /* from a page's start to the lowest element, in units of the type's alignment */
    int64_t step;      /* in elements */
    bool has_gaps;     /* adds one unit of alignment to the step, as in a field of a struct */
    uint64_t wraps[3]; /* each `after` of the layout, until one is 0 */
    uint64_t padding;  /* after a row, in units of alignment */
    unsigned flips;    /* a bit for each wrap whose stride is negative */
};
#define PACKED ((struct placing){.step = 1})

/* The small arrays of a job, which share a buffer. */
struct extras {
    uint64_t total[4]; /* with room to show a write that is too long */
    scand_carry carry_out, carries[3];
};

struct rig {
    struct step step;
    struct buffer in, out, small;
    struct buffer marks, totals, keys, starts, index; /* for a test to place, if it wants them */
    struct field field;
    struct extras *extras;
};

/* An engine held to `isa`, unless that is NULL. The second skips the test if the processor lacks it. */
int rig_create_engine(unsigned threads, const char *isa, struct engine **out, scand_error *err);
struct engine *rig_engine(unsigned threads, const char *isa);

/* A step with a total and a carry, and as yet no arrays. False if the types do not go together. */
bool rig_init(struct rig *rig, const char *op, struct job_types types, uint64_t count);
void rig_free(struct rig *rig);

enum rig_operator {
    RIG_THREE_BYTES,
    RIG_EIGHT_BYTES,
    RIG_COSTLY, /* has tiles of under a hundred elements */
    RIG_PADDED,
    RIG_LARGEST,
    RIG_INDEXED,
    RIG_WIDENED,
    RIG_EXACT_OPERATORS,
    RIG_ROUNDING = RIG_EXACT_OPERATORS, /* from f64 to f64 */
    RIG_OPERATORS
};

/* The second is rig_init with one of those users' operators. */
const scand_op *rig_user_op(enum rig_operator which);
void rig_init_user(struct rig *rig, enum rig_operator which, uint64_t count);

/* Allocates the buffer's data, for the caller to free. */
void rig_poison(struct buffer *buffer, uint64_t size);

/* Each makes an array, with poison in, around and between its elements. A job with no output is a reduce. */
struct operand rig_place(struct buffer *buffer, uint32_t type, uint64_t count, struct placing placing);
struct operand rig_place_results(const struct rig *rig, struct buffer *buffer, uint64_t count,
                                 struct placing placing);
void rig_place_input(struct rig *rig, struct placing placing);
void rig_place_output(struct rig *rig, struct placing placing);
struct placing rig_random_placing(bool is_input);

void *rig_element(const struct operand *operand, uint64_t i);
size_t rig_tile_length(const struct rig *rig);

/* Random elements on which the job's operator does not round, so that every grouping has one right answer. */
void rig_draw(const struct rig *rig, uint32_t type, void *element);
void rig_draw_accumulator(const struct rig *rig, void *accumulator);
void rig_fill(struct rig *rig);
bool rig_can_be_exact(const struct rig *rig); /* whether there are such elements */

/* Numbers whose sums and products round at every step, and then NaNs that differ. */
void rig_fill_roughly(struct rig *rig, uint64_t nans);

/* A step with no line_length is one line. */
struct outcome rig_run(struct rig *rig, struct engine *engine);
struct outcome rig_run_serially(const struct step *step);

/* Whether two jobs that have run have the same results, wherever those lie. */
bool rig_has_the_same_bits(const struct rig *a, const struct rig *b);

/* Runs the job, and checks every byte of its buffers against what a serial loop leaves there. */
bool rig_check(struct rig *rig, struct engine *engine);

/* For jobs of many lines or segments, which have no carries. The first is rig_init of a random job that can
 * be exact: often a sum with vector loops, or a user's operator. The second draws all but the shape and the
 * input's place, with an output placed as `out` if there is one. */
void rig_init_at_random(struct rig *rig);
void rig_draw_the_rest(struct rig *rig, struct placing out, struct placing totals);

/* Each may change such a job, once all else is drawn: to have a start for each total, packed forwards or
 * backwards; or to have no input, or one whose index is its position. The index is laid out as `placing`
 * says. */
void rig_maybe_give_starts(struct rig *rig, int64_t direction);
void rig_maybe_change_input(struct rig *rig, struct placing placing);

#endif
