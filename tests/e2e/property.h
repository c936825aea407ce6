/* The property test. A trial is drawn (property_draw.c), laid out in memory (property_layout.c), given data
 * (property_data.c), run (property_run.c) and compared with the reference (property_judge.c). Everything
 * random comes from test_random. */
#ifndef SCAND_TEST_PROPERTY_H
#define SCAND_TEST_PROPERTY_H

#include "tests/support/daemon.h"
#include "tests/support/reference.h"
#include "tests/support/test.h"

enum form {
    LINE_SCAN = 1 << 0, /* of one whole line, perhaps in pieces that carries join */
    LINE_REDUCE = 1 << 1,
    BY_LENGTH = 1 << 2, /* these and the next may be scans or reduces */
    BY_OFFSETS = 1 << 3,
    BY_MARKS = 1 << 4,   /* heads or keys, perhaps along an axis */
    ALONG_AXIS = 1 << 5, /* many lines, not cut */
    EVERY_FORM = (1 << 6) - 1,
};

/* All that decides which kernels the GPU engine must compile for a trial. */
struct mix {
    unsigned forms;           /* a trial has one of these */
    struct reference_job job; /* as asked: 0 for a type's default */
    unsigned mark_size;       /* of heads and keys */
    enum { EITHER_WAY, FORWARDS, BACKWARDS } direction;
};

/* The arrays of a job. A reduce writes TOTALS. */
enum role { IN, OUT, MARKS, TOTALS, RUN_KEYS, CARRIES, ROLE_LIMIT };

/* ORDINARY memory is no buffer. Trials are drawn without it. */
enum place { HOST_A, HOST_B, DEVICE, ORDINARY, PLACE_LIMIT };

/* An array with the trial's extents, but its own length along the axis. All places have one layout, in which
 * views do not overlap, so one image describes them all. */
struct view {
    enum place place;
    uint32_t type;
    unsigned size, alignment; /* of an element; 0 if the trial has no such array */
    uint64_t length;
    bool is_flat, may_repeat; /* for trial_lay_out_views: it is 1-D in any trial; its strides may be 0 */

    uint64_t offset;
    int64_t strides[SCAND_MAX_RANK];
    bool omits_strides; /* they are packed, and the job leaves that unsaid */
};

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
    DATA_FAR_FACTORS, /* whose product is in range where that of a stretch of them is not */
    /* Judged by a bound. */
    DATA_ROUNDING,
    DATA_PLATEAUS, /* terms that round, between zeros at which a sum must stand still */
};

enum cut { UNCUT, CUT_LENGTH, CUT_OFFSETS, CUT_HEADS, CUT_KEYS };

enum joint {
    JOINT_NONE,    /* one job */
    JOINT_CHAINED, /* each piece goes on from the one before, through one carry */
    JOINT_GATHERED /* each piece's own carry is made first; then each folds all those before it */
};

enum { MAX_PIECES = 5, MAX_SEGMENTS = 1 << 22 };

/* How much of its widest array the GPU engine moves through a bounce buffer at a time. */
#define SLICE_BYTES ((uint64_t)8 << 20)

struct trial {
    struct mix mix;
    struct reference_job job; /* resolved */
    uint32_t kind, flags;
    uint64_t first_index;
    enum data data;

    bool has_init, names_init_type;
    uint32_t init_type;
    uint64_t init[2];

    unsigned rank, axis;
    uint64_t extents[SCAND_MAX_RANK];
    uint64_t lines, length; /* what the extents come to, across the axis and along it */

    enum cut cut;
    uint64_t segment_length;
    uint64_t segments;
    uint64_t *bounds; /* segments + 1 of them, counted through all lines. The next trial drawn reuses them */

    enum joint joint;
    unsigned pieces;
    uint64_t seams[MAX_PIECES + 1]; /* where pieces meet, in elements scanned: from 0 to length */

    struct view views[ROLE_LIMIT]; /* each piece has a total and a carry */
    bool is_plain;                 /* all are packed, in row-major order */
    uint64_t size;                 /* of the layout, in which carries come last */
};

static inline bool one_in(uint64_t n)
{
    return test_random_below(n) == 0;
}

static inline uint64_t by_engine(uint64_t cpu, uint64_t simulator, uint64_t gpu)
{
    return test_engine() == SCAND_ENGINE_CPU ? cpu : test_is_simulated() ? simulator : gpu;
}

static inline bool trial_has(const struct trial *trial, enum role role)
{
    return trial->views[role].size > 0;
}

static inline bool trial_has_runs(const struct trial *trial)
{
    return trial->cut == CUT_HEADS || trial->cut == CUT_KEYS;
}

static inline bool trial_sums_floats(const struct trial *trial)
{
    return trial->job.op == REF_SUM && !value_type_is_integer(trial->job.acc);
}

/* The position of a piece's first element in the line. */
static inline uint64_t piece_start(const struct trial *trial, unsigned piece)
{
    return trial->flags & SCAND_REVERSE ? trial->length - trial->seams[piece + 1] : trial->seams[piece];
}

/* ---- Drawing ---- */

/* From 1 to `limit`, and as likely to have one number of digits as another. */
uint64_t draw_scale(uint64_t limit);

struct mix mix_draw(void);

/* The size of an element of the widest array that a trial of this mix may have. */
unsigned mix_widest(const struct mix *mix);

/* A length at or beside one of the engines' edges, of at most about `limit`. */
uint64_t length_draw(const struct mix *mix, uint64_t limit);

/* A trial of one of the mix's forms, with at most about `count` elements, and just so many if it is 1-D and
 * rounding leaves something to check. A test may then change it, with the two calls below or by hand. */
struct trial trial_draw(const struct mix *mix, uint64_t count);

/* Gives a trial of many lines another shape, and one cut by offsets or marks the first `segments` + 1 of
 * whatever its `bounds` now are. Totals have just enough room. */
void trial_reshape(struct trial *trial, unsigned rank, unsigned axis, const uint64_t *extents);
void trial_recut(struct trial *trial, uint64_t segments);

/* ---- Laying out ---- */

/* Draws each view's offset and strides, within `room` bytes, which must be enough for packed arrays. */
void trial_lay_out(struct trial *trial, uint64_t room);

/* The same for views that are no role's, each by itself. False if even packed ones need more room. */
bool trial_lay_out_views(struct trial *trial, struct view *const *views, size_t count, uint64_t room);

/* One line of a view. */
struct line {
    uint64_t offset;
    int64_t stride;
};

/* Lines are counted in row-major order. */
struct line trial_line(const struct trial *trial, enum role role, uint64_t number);
struct line view_line(const struct trial *trial, const struct view *view, uint64_t number);

static inline uint64_t line_at(struct line line, uint64_t position)
{
    return line.offset + position * (uint64_t)line.stride;
}

/* ---- Data ---- */

/* Chooses `data`, and returns the length of the longest line that can be judged with it. */
uint64_t trial_choose_data(struct trial *trial);

/* Draws `init`, and writes the input, with its offsets or marks, over whatever the image holds. */
void trial_write_data(struct trial *trial, uint8_t *image);

/* ---- Running ---- */

/* A connection with room for trials. It goes with the test. */
struct rig {
    scand_client *client;
    uint64_t room;
    scand_buffer *buffers[ORDINARY];
    uint8_t *ordinary;    /* a test that uses that place provides it */
    scand_buffer *mirror; /* the device's bytes, on their way up or down */
    uint8_t *image;       /* what every place held before the trial */
};

struct rig rig_create(const struct daemon *daemon, uint64_t room);

/* What a place holds, as of the last trial_fetch if it is the device. */
uint8_t *rig_bytes(const struct rig *rig, enum place place);

/* Gives some places the start of the image, and brings the device's bytes back. A bit for each place. */
void rig_load(const struct rig *rig, unsigned places, uint64_t size);
void rig_fetch(const struct rig *rig, unsigned places, uint64_t size);

/* The array that starts at `offset` in a view's place, and has its strides. */
scand_array rig_array(const struct rig *rig, const struct view *view, uint64_t offset, uint32_t type);

/* Sets up, loads, runs, fetches and judges. If it fails, prints the whole trial and ends the test. */
void trial_run(struct trial *trial, const struct rig *rig);

/* Its steps, for tests that meddle. */
void trial_set_up(struct trial *trial, const struct rig *rig); /* lays it out, and makes the image */
void trial_load(const struct trial *trial, const struct rig *rig);
scand_job trial_job(const struct trial *trial, const struct rig *rig); /* or that of its first piece */
void trial_fetch(const struct trial *trial, const struct rig *rig);

scand_job mix_job(const struct mix *mix);
bool trial_uses(const struct trial *trial, enum place place);

/* ---- Judging ---- */

/* `result` is that of the last piece. For a float sum's scan, returns a hash of the results that an inclusive
 * and an exclusive one have in common. */
uint64_t trial_judge(const struct trial *trial, const struct rig *rig, const scand_result *result);

/* For a job that may have written anything to some arrays: excuse those, and then check all other bytes. */
void trial_excuse(const struct trial *trial, const struct rig *rig, enum role role);
void trial_check_other_bytes(const struct trial *trial, const struct rig *rig);

/* Prints the trial and ends the test (property_report.c). */
__attribute__((format(printf, 3, 4))) _Noreturn void
trial_fail(const struct trial *trial, const struct rig *rig, const char *format, ...);

void trial_print_shape(const struct trial *trial);
void view_print(const struct trial *trial, const struct view *view, const char *name);

extern const char *const role_names[ROLE_LIMIT], *const place_names[PLACE_LIMIT];

#endif
