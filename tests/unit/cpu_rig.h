/* What the CPU engine's tests share: jobs laid out in guarded memory, and a serial loop to check them by. */
#ifndef SCAND_TESTS_CPU_RIG_H
#define SCAND_TESTS_CPU_RIG_H

#include "daemon/engine.h"

struct placing {
    uint64_t shift; /* from a page's start to the lowest element, in units of the type's alignment */
    int64_t step;   /* in elements */
    bool has_gaps;  /* adds one unit of alignment to the step, as in a field of a struct */
};
#define PACKED ((struct placing){.step = 1})

/* The small arrays of a job, which share a buffer. */
struct extras {
    uint64_t total[4]; /* with room to show a write that is too long */
    scand_carry carry_out, carries[3];
};

struct rig {
    struct plan plan;
    struct buffer in, out, small;
    struct extras *extras;
};

/* An engine held to `isa`, unless that is NULL. The second skips the test if the processor lacks it. */
int rig_create_engine(unsigned threads, const char *isa, struct engine **out, scand_error *err);
struct engine *rig_engine(unsigned threads, const char *isa);

/* A plan with a total and a carry, and as yet no arrays. False if the types do not go together. */
bool rig_init(struct rig *rig, const char *op, struct job_types types, uint64_t count);
void rig_free(struct rig *rig);

/* Each makes an array, with poison in, around and between its elements. A job with no output is a reduce. */
void rig_place_input(struct rig *rig, struct placing placing);
void rig_place_output(struct rig *rig, struct placing placing);

void *rig_element(const struct operand *operand, uint64_t i);
size_t rig_tile_length(const struct rig *rig);

/* Random elements on which the job's operator does not round, so that every grouping has one right answer. */
void rig_draw(const struct rig *rig, uint32_t type, void *element);
void rig_fill(struct rig *rig);

void rig_run(struct rig *rig, struct engine *engine);

/* Runs the job, and checks every byte of its three buffers against what a serial loop leaves there. */
bool rig_check(struct rig *rig, struct engine *engine);

#endif
