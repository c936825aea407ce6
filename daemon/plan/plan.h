/* From what a client asked for to what an engine is given. Everything that the request alone decides is
 * checked here. Pure functions: no I/O, no state, and no look inside a buffer. */
#ifndef SCAND_PLAN_H
#define SCAND_PLAN_H

#include "common/job/request.h"
#include "daemon/engine/step.h"

/* All that `auto` goes by, besides the request. */
struct plan_settings {
    const char *why_no_gpu; /* NULL when there is one */
    bool prefers_gpu;       /* the daemon was started with --engine gpu */
    unsigned cpu_threads;
};

/* Bytes of a buffer: the first, and the one after the last. */
struct byte_range {
    const struct buffer *buffer;
    uint64_t begin, end;
};

/* All that a job may touch: a range for each array that is not empty. Those that it only reads come first. */
struct footprint {
    uint32_t count, read_count;
    struct byte_range ranges[JOB_MAX_ARRAYS];
};

/* A job as a list of steps, which one engine takes in order. It points into itself, so it cannot be moved. */
struct plan {
    uint32_t step_count, temporary_count;
    struct step *steps;
    struct buffer
        *temporaries;     /* each has its size; whoever runs the plan allocates it. Both lists may grow */
    struct field *fields; /* from malloc: those of `whole` */
    struct draft *draft;  /* from malloc: the two lists, unless `whole` is the only step */
    uint64_t line_count;
    uint64_t segment_count; /* for the result, unless a step must count them */
    bool counts_unasked;    /* a step counts runs only for speed, and the result does not say */
    bool runs_backwards;
    struct step whole;          /* what the job asks for, and mostly its only step */
    struct footprint footprint; /* last, since its ranges are not cleared */
};

/* The request's buffers are struct buffer. The plan keeps no pointer into it. If this succeeds, plan_destroy
 * must follow. */
int plan_make(const struct request *request, const struct plan_settings *settings, struct plan *plan,
              scand_error *err);
void plan_destroy(struct plan *plan);

#endif
