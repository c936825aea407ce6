/* The property test. A trial is drawn (property_draw.c), laid out in memory (property_layout.c), given data
 * (property_data.c), run (property_run.c) and compared with the reference (property_judge.c). Everything
 * random comes from test_random. */
#ifndef SCAND_TEST_PROPERTY_H
#define SCAND_TEST_PROPERTY_H

#include <stdlib.h>

#include "tests/support/daemon.h"
#include "tests/support/reference.h"
#include "tests/support/test.h"

enum form {
    LINE_SCAN = 1 << 0, /* of one whole line, perhaps in pieces that carries join */
    LINE_REDUCE = 1 << 1,
    BY_LENGTH = 1 << 2, /* these and the next may be scans or reduces */
    BY_OFFSETS = 1 << 3,
    BY_MARKS = 1 << 4,         /* heads or keys, perhaps along an axis */
    ALONG_AXIS = 1 << 5,       /* many lines, not cut */
    EVERY_FORM = (1 << 6) - 1, /* but those that follow */
    BY_GROUPS = 1 << 6,
    GROUP_SIZES = 1 << 7, /* a count without an input */
    GROUP_JOB = 1 << 8,
    FORM_COUNT = 9,
    WITH_GROUPS = BY_GROUPS | GROUP_SIZES | GROUP_JOB,
    WITH_CUTS = BY_LENGTH | BY_OFFSETS | BY_MARKS,
};

/* All that decides which kernels the GPU engine must compile for a trial. */
struct mix {
    unsigned forms;           /* a trial has one of these */
    struct reference_job job; /* as asked: 0 for a type's default */
    unsigned mark_size;       /* of heads, keys and groups */
    enum { EITHER_WAY, FORWARDS, BACKWARDS } direction;
    bool shares_cut;     /* among many lines */
    uint32_t inits_type; /* 0 if there are none */
};

/* The arrays of a job. A reduce writes TOTALS. A group job's order is OUT, and its offsets TOTALS. */
enum role { IN, OUT, MARKS, TOTALS, RUN_KEYS, INITS, CARRIES, ROLE_LIMIT };

/* ORDINARY memory is no buffer. Trials are drawn without it. */
enum place { HOST_A, HOST_B, DEVICE, ORDINARY, PLACE_LIMIT };

/* An array with the trial's extents, but its own length along the axis. All places have one layout, in which
 * views do not overlap, so one image describes them all. */
struct view {
    enum place place;
    uint32_t type;
    unsigned size, alignment; /* of an element; 0 if the trial has no such array */
    uint64_t length;
    bool is_flat;    /* it is 1-D in any trial */
    bool is_shared;  /* by all lines, through strides of 0 */
    bool may_repeat; /* its strides may be 0; for those two, and for trial_lay_out_views */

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

enum cut { UNCUT, CUT_LENGTH, CUT_OFFSETS, CUT_HEADS, CUT_KEYS, CUT_GROUPS };

enum key_law { KEYS_UNIFORM, KEYS_SKEWED, KEYS_ALL_IN_ONE, KEYS_SORTED, KEYS_FEW, KEY_LAW_LIMIT };

enum joint {
    JOINT_NONE,    /* one job */
    JOINT_CHAINED, /* each piece goes on from the one before, through one carry */
    JOINT_GATHERED /* each piece's own carry is made first; then each folds all those before it */
};

/* Of the pieces in which the engines sort by groups, at the least. */
enum { CHUNK_LENGTH = 12288 };

enum { MAX_PIECES = 5, MAX_SEGMENTS = 1 << 22, MAX_GROUPED = 1 << 24 };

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
    /* segments + 1 of them, counted through all lines unless those share their cut. The next trial drawn
     * reuses them, and the next two. */
    uint64_t *bounds;
    const uint32_t *keys, *order; /* of groups, whose bounds are then places in the order */
    enum key_law key_law;

    enum joint joint;
    unsigned pieces;
    uint64_t seams[MAX_PIECES + 1]; /* where pieces meet, in elements scanned: from 0 to length */

    struct view views[ROLE_LIMIT]; /* each piece has a total and a carry */
    bool is_plain;                 /* all are packed, in row-major order */
    uint64_t size;                 /* of the layout, in which carries come last */
};

static inline uint64_t by_engine(uint64_t cpu, uint64_t simulator, uint64_t gpu)
{
    return test_engine() == SCAND_ENGINE_CPU ? cpu : test_is_simulated() ? simulator : gpu;
}

static inline bool trial_has(const struct trial *trial, enum role role)
{
    return trial->views[role].size > 0;
}

static inline void trial_put_in(struct trial *trial, enum place data, enum place marks, enum place totals)
{
    trial->views[IN].place = trial->views[OUT].place = data;
    trial->views[MARKS].place = marks;
    trial->views[TOTALS].place = trial->views[RUN_KEYS].place = totals;
}

static inline bool trial_has_runs(const struct trial *trial)
{
    return trial->cut == CUT_HEADS || trial->cut == CUT_KEYS;
}

/* Whether runs are counted, and may lack room. */
static inline bool trial_counts_runs(const struct trial *trial)
{
    return trial_has_runs(trial) && (trial_has(trial, TOTALS) || trial_has(trial, INITS));
}

/* How many lines an array takes room for, which it does even if some extent is 0. */
static inline uint64_t trial_spanned_lines(const struct trial *trial)
{
    uint64_t lines = 1;
    for (unsigned i = 0; i < trial->rank; i++)
        lines *= i == trial->axis || trial->extents[i] == 0 ? 1 : trial->extents[i];
    return lines;
}

/* How many lines the bounds are counted through. */
static inline uint64_t trial_bounded_lines(const struct trial *trial)
{
    return trial->mix.shares_cut ? 1 : trial->lines;
}

/* The position in its line of the element that lies at `place` among the bounds. */
static inline uint64_t trial_position(const struct trial *trial, uint64_t place)
{
    return trial->order ? trial->order[place] : place;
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

/* Of one of the forms. */
struct mix mix_draw(unsigned forms);

/* Gives it inits of some type, if its operator takes any. */
void mix_draw_inits(struct mix *mix);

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

/* Gives a trial by groups so many, and keys to match (property_keys.c). Without groups, no key is right. */
void trial_regroup(struct trial *trial, uint64_t groups, enum key_law law);
uint64_t groups_draw(const struct trial *trial);

/* A key that is no group's, as a number of the keys' type. False if that type has none. */
bool trial_draw_bad_key(const struct trial *trial, uint64_t *key);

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

/* Loads, runs and fetches a trial whose job must be refused as invalid, with these words. */
void trial_run_refused(const struct trial *trial, const struct rig *rig, const char *words);

scand_job mix_job(const struct mix *mix);
bool trial_uses(const struct trial *trial, enum place place);

/* ---- Many trials (property_menu.c) ---- */

enum { MAX_MIXES = 3000 };

/* Mixes of one form each. */
struct menu {
    struct mix mixes[MAX_MIXES];
    size_t count;
};

/* A mix for each form of each of these. Good until the next call. */
struct menu *menu_of(const struct mix *mixes, size_t count);

/* Drops mixes at random, until thinned(count) are left. */
void menu_thin(struct menu *menu);

/* Has a daemon compile the mixes' kernels, several at once. */
void menu_compile(const struct menu *menu, const struct daemon *daemon);

/* Thins and compiles, and then runs trials of each mix in turn. Most are short. */
void menu_run(struct menu *menu, const struct daemon *daemon, size_t trials);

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
