/* The property test. A trial is drawn (property_draw.c), given data (property_data.c), and run and compared
 * with the reference (property_run.c). Everything random comes from test_random. */
#ifndef SCAND_TEST_PROPERTY_H
#define SCAND_TEST_PROPERTY_H

#include "tests/support/daemon.h"
#include "tests/support/reference.h"

/* What the GPU engine compiles a kernel for. */
struct mix {
    uint32_t kind;
    struct reference_job job; /* as asked: 0 for a type's default */
};

enum place { HOST_A, HOST_B, DEVICE, PLACE_LIMIT };

/* All places have one layout, in which views do not overlap, so one image describes them all. */
struct view {
    enum place place;
    uint64_t offset;
    int64_t stride;
};

static inline uint64_t view_offset(const struct view *view, uint64_t index)
{
    return view->offset + index * (uint64_t)view->stride;
}

enum data {
    /* For folds that never round. */
    DATA_BITS,
    DATA_TIES,
    DATA_RAMP,
    DATA_SPARSE,
    DATA_ODD,
    /* For float accumulators: exact in any order. */
    DATA_EXACT_TERMS,
    DATA_EXACT_FACTORS,
    /* Judged by a bound. */
    DATA_ROUNDING,
};

enum joint {
    JOINT_NONE,    /* one job */
    JOINT_CHAINED, /* each piece goes on from the one before, through one carry */
    JOINT_GATHERED /* each piece's own carry is made first; then each folds all those before it */
};

enum { MAX_PIECES = 5 };

struct trial {
    struct mix mix;
    struct reference_job job; /* resolved */
    uint32_t flags;
    uint64_t count, first_index;
    enum data data;

    bool has_init, names_init_type, has_totals;
    struct value init;

    enum joint joint;
    unsigned pieces;
    uint64_t cuts[MAX_PIECES + 1]; /* where pieces meet, in elements scanned: from 0 to count */

    struct view in, out, totals, carries; /* a total and a carry for each piece. A reduce writes totals */
    uint64_t size;                        /* of the layout, in which carries come last */
};

struct mix mix_draw(void);

/* A length at or beside one of the engines' edges, of at most about `limit`. */
uint64_t length_draw(const struct mix *mix, uint64_t limit);

/* `count` is cut short where rounding would leave nothing to check. The layout takes at most `room` bytes,
 * which must be enough for packed arrays and 8 KiB more. */
struct trial trial_draw(const struct mix *mix, uint64_t count, uint64_t room);

/* Chooses `data`, may shorten `count`, and draws `init`. */
void trial_choose_data(struct trial *trial);
void trial_write_input(const struct trial *trial, uint8_t *image);

/* A connection with room for trials. It goes with the test. */
struct rig {
    scand_client *client;
    uint64_t room;
    scand_buffer *buffers[PLACE_LIMIT];
    scand_buffer *mirror; /* the device's bytes, on their way up or down */
    uint8_t *image;       /* what every place held before the trial */
};

struct rig rig_create(const struct daemon *daemon, uint64_t room);
scand_job mix_job(const struct mix *mix);

/* If it fails, prints the whole trial and ends the test. */
void trial_run(const struct trial *trial, const struct rig *rig);

#endif
