/* The property test of copies, selects and repeats, and of indexed arrays and fields in any job. A move is
 * drawn from a recipe (property_moves_draw.c), given data (property_moves_data.c), run (property_moves_run.c)
 * and compared with a reference (property_moves_judge.c). It takes its shape from a trial: see property.h. */
#ifndef SCAND_TEST_PROPERTY_MOVES_H
#define SCAND_TEST_PROPERTY_MOVES_H

#include "common/util.h"
#include "tests/e2e/property.h"

enum { MAX_RECORD = 128 };

/* How an input or an output is given. Only a struct can be split, and each of its arrays may have an index.
 */
enum access { DIRECT, INDEXED, SPLIT };

/* All that decides which kernels the GPU engine must compile for a move. */
struct recipe {
    uint32_t kind; /* SCAND_SCAN stands for a reduce too */
    unsigned form; /* of a fold */

    /* Elements are one of these three; or none, in a repeat without an input. */
    struct reference_job job;                /* numbers, with both types named */
    unsigned record_size, alignment;         /* records, of which `alignment` divides the size */
    uint8_t in_fields[SCAND_MAX_FIELDS + 1]; /* a user's structs: types of integer, up to a 0 */
    uint8_t out_fields[SCAND_MAX_FIELDS + 1];

    unsigned mark_size; /* of a mask, heads, keys or groups. A select without one goes by keep */
    enum access in, out;
    bool has_init, has_inits, shares_cut;
    bool ignores_index; /* a user's load does, so that small elements can be sorted by their groups */
};

/* ---- Users' operators (property_moves_operator.c) ---- */

/* One of its structs, or a plain number if it has one field. */
struct structure {
    unsigned size, alignment, field_count;
    scand_field fields[SCAND_MAX_FIELDS];
};

/* Its accumulator: the map h -> a * h + b. `a` is odd, so an element out of place shows in all after it. */
struct affine {
    uint64_t a, b;
};

#define AFFINE_IDENTITY ((struct affine){1, 0})

struct structure structure_of(const uint8_t *types);

/* With only the functions that the recipe's jobs need. */
scand_op *recipe_create_operator(const struct recipe *recipe, scand_client *client);

/* What those compute. */
struct affine affine_load(const struct structure *in, const uint8_t *element, uint64_t index);
struct affine affine_combine(struct affine earlier, struct affine later);
void affine_store(const struct structure *out, struct affine acc, uint8_t *element);

/* keep goes by the lowest bit of the last field. */
static inline unsigned kept_byte(const struct structure *in)
{
    return in->fields[in->field_count - 1].offset;
}

/* ---- Moves ---- */

/* A move's arrays. The first four have a slot for each field, and an array's index is SCAND_MAX_FIELDS on. */
enum slot {
    SLOT_IN = 0,
    SLOT_IN_INDEX = SCAND_MAX_FIELDS,
    SLOT_OUT = 2 * SCAND_MAX_FIELDS,
    SLOT_OUT_INDEX = 3 * SCAND_MAX_FIELDS,
    SLOT_MARKS = 4 * SCAND_MAX_FIELDS, /* a mask, offsets, heads, keys or groups */
    SLOT_INITS,
    SLOT_TOTALS,
    SLOT_RUN_KEYS,
    SLOT_OTHERS,
    SLOT_POSITIONS,
    SLOT_KEPT_COUNT,
    SLOT_CARRY,
    SLOT_LIMIT,
};

/* A move's input or output. */
struct side {
    struct structure element; /* only a user's has fields */
    uint32_t type;            /* of a number */
    bool is_split;            /* into an array for each field */
};

struct move {
    struct recipe recipe;
    struct trial trial; /* has the kind, flags, first index, shape, segments and the size of the layout */
    struct side in, out;
    struct view views[SLOT_LIMIT];
    uint8_t twins[SLOT_LIMIT]; /* 1 + the earlier slot that is the same array, or 0 */
    uint64_t room;             /* for a select's kept elements, or for totals */
    uint64_t seam;             /* if there is a carry, where the two jobs that it joins meet */
    bool collides;             /* an output's index may repeat */
    uint64_t init[2];
    scand_op *op; /* a user's, made by move_set_up */

    /* A test may set these before move_set_up. */
    bool may_be_faulty;
    uint8_t clear_bits, set_bits; /* in each byte of the elements and of the poison */
};

/* A rig, and the places that arrays are drawn from: a bit for each. */
struct stage {
    struct rig rig;
    unsigned places, indexed_places;
    bool is_unpinned; /* its daemon may pin nothing */
};

enum {
    ON_HOST = 1 << HOST_A | 1 << HOST_B,
    ON_DEVICE = 1 << DEVICE,
    IN_BUFFERS = ON_HOST | ON_DEVICE,
};

static inline bool move_has(const struct move *move, enum slot slot)
{
    return move->views[slot].size > 0;
}

static inline bool slot_is_index(enum slot slot)
{
    return slot < SLOT_MARKS && slot / SCAND_MAX_FIELDS % 2;
}

static inline bool slot_is_written(enum slot slot)
{
    return slot >= SLOT_OUT && !slot_is_index(slot) && slot != SLOT_MARKS && slot != SLOT_INITS;
}

static inline bool move_indexes(const struct move *move, enum slot slot)
{
    return slot < SLOT_MARKS && !slot_is_index(slot) && move_has(move, slot + SCAND_MAX_FIELDS);
}

static inline uint64_t move_line_count(const struct move *move, enum slot slot)
{
    return !move_has(move, slot) ? 0 : move->views[slot].is_flat ? 1 : move->trial.lines;
}

/* Where an array's element lies in the image, whatever its index says. */
static inline uint64_t move_offset(const struct move *move, enum slot slot, uint64_t line, uint64_t position)
{
    return line_at(view_line(&move->trial, &move->views[slot], line), position);
}

/* ---- Drawing ---- */

#define PADDED .in_fields = {SCAND_U8, SCAND_I64, SCAND_I16}, .out_fields = {SCAND_U32, SCAND_U8, SCAND_U16}
#define NARROW .in_fields = {SCAND_I8, SCAND_U16}, .out_fields = {SCAND_U16, SCAND_U64}
#define BOTH_INDEXED .in = INDEXED, .out = INDEXED

/* The recipes for engines that must compile them. The first few move elements or `or` them, so the bits of a
 * result tell whose it is. */
enum { TRACEABLE_RECIPES = 5 };
extern const struct recipe chosen_recipes[];
extern const size_t chosen_recipe_count;

struct recipe recipe_draw(void);

/* A fold that the daemon does in several steps: by groups, or with a cut that many lines share. */
struct recipe recipe_draw_by_steps(unsigned forms);

/* The size of the widest element that it may have, and a length near an edge of at most about so many bytes.
 */
unsigned recipe_widest(const struct recipe *recipe);
uint64_t recipe_draw_length(const struct recipe *recipe, uint64_t bytes);

/* Of about `count` elements, or fewer if they do not fit the stage. Its offsets are good until the next draw.
 */
struct move move_draw(const struct recipe *recipe, uint64_t count, const struct stage *stage);

/* ---- Data ---- */

/* Fills the image with elements, indices, marks and poison, and fits a select's room to what it keeps. */
void move_write_data(struct move *move, uint8_t *image);

/* An integer that is out of range for an index of an array of `length` elements, in a type of `size` bytes.
 */
uint64_t wild_index(uint64_t length, unsigned size);

/* ---- Running ---- */

/* Has arrays drawn from all buffers. It goes with the test. */
struct stage stage_create(const struct daemon *daemon, uint64_t room);

/* Has a daemon compile the recipes' kernels, several at once. */
void recipes_compile(const struct daemon *daemon, const struct recipe *recipes, size_t count);

/* Sets up, loads, runs and judges. If it fails, prints the whole move and ends the test. */
void move_run(struct move *move, const struct stage *stage);

/* Its steps, for tests that meddle. */
struct move_job {
    scand_job job;
    scand_field_array in_fields[SCAND_MAX_FIELDS], out_fields[SCAND_MAX_FIELDS];
};
void move_set_up(struct move *move, const struct rig *rig);
void move_load(const struct move *move, const struct rig *rig);
const scand_job *move_job(const struct move *move, const struct rig *rig, struct move_job *storage);
unsigned move_places(const struct move *move);

/* ---- Judging ---- */

/* Whether a select keeps that element of the image. */
bool move_keeps(const struct move *move, const uint8_t *image, uint64_t position);

/* Each fetches the device's bytes first. The second lets the outputs' elements be anything. */
void move_judge(const struct move *move, const struct rig *rig, const scand_result *result);
void move_check_other_bytes(const struct move *move, const struct rig *rig);

/* As the library's messages have it. Good until the next call. */
const char *move_array_name(const struct move *move, enum slot slot);

/* Prints the move and ends the test. */
__attribute__((format(printf, 2, 3))) _Noreturn void move_fail(const struct move *move, const char *format,
                                                               ...);

#endif
