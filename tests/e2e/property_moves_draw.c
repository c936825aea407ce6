/* Draws what a move does, which arrays it has and where they lie. */
#include <string.h>

#include "tests/e2e/property_moves.h"

enum { MANY_EMPTIES = 100000 };

/* ---- Recipes ---- */

const struct recipe chosen_recipes[] = {
    {SCAND_SELECT, .job = {.in = SCAND_I32, .out = SCAND_I32}, .mark_size = 1},
    {SCAND_REPEAT, .job = {.in = SCAND_F64, .out = SCAND_F64}},
    {SCAND_COPY, .record_size = 12, .alignment = 4, BOTH_INDEXED},
    {SCAND_SELECT, .record_size = 7, .alignment = 1, .mark_size = 4, BOTH_INDEXED},
    {SCAND_SCAN, BY_OFFSETS, {REF_OR, .in = SCAND_U64, .out = SCAND_U64}, BOTH_INDEXED},

    {SCAND_COPY, .job = {.in = SCAND_F64, .out = SCAND_I16}},
    {SCAND_COPY, PADDED, .in = SPLIT},
    {SCAND_SELECT, PADDED, .in = SPLIT},
    {SCAND_SELECT, .record_size = MAX_RECORD, .alignment = 16, .mark_size = 1},
    {SCAND_REPEAT, .job.out = SCAND_I32},
    {SCAND_REPEAT, NARROW, .in = SPLIT, .out = SPLIT},
    {SCAND_SCAN, LINE_SCAN, PADDED, .in = SPLIT, .out = SPLIT, .has_init = true},
    {SCAND_SCAN, LINE_REDUCE, NARROW, .in = INDEXED, .out = SPLIT},
    {SCAND_SCAN, BY_LENGTH, {REF_SUM, .in = SCAND_F32, .out = SCAND_F32}, BOTH_INDEXED},
    {SCAND_SCAN, ALONG_AXIS, {REF_SUM, .in = SCAND_F32, .out = SCAND_F32}, BOTH_INDEXED},
    {SCAND_SCAN, BY_MARKS, {REF_ARGMIN, .in = SCAND_I16, .out = SCAND_I64}, .mark_size = 2, BOTH_INDEXED},
};

const size_t chosen_recipe_count = COUNT_OF(chosen_recipes);

static uint32_t draw_type(void)
{
    return SCAND_BOOL + (uint32_t)test_random_below(SCAND_C128);
}

static uint32_t draw_index_type(void)
{
    return (one_in(2) ? SCAND_I32 : SCAND_U32) + (uint32_t)test_random_below(2);
}

static void draw_fields(uint8_t *types)
{
    for (uint64_t count = one_in(12) ? SCAND_MAX_FIELDS : draw_scale(7); count > 0; count--)
        *types++ = one_in(3) ? SCAND_U64 : SCAND_I8 + (uint8_t)test_random_below(8);
}

/* Folds that are exact on small whole numbers. */
static struct reference_job draw_numbers(uint32_t kind)
{
    static const enum reference_op ops[] = {REF_SUM, REF_SUM, REF_MAX, REF_XOR, REF_COUNT, REF_ARGMIN};
    for (;;) {
        struct reference_job job = {.in = draw_type()};
        job.out = kind == SCAND_SELECT || one_in(3) ? job.in : draw_type();
        if (kind != SCAND_SCAN && value_converts(job.in, job.out))
            return job;
        job.op = ops[test_random_below(COUNT_OF(ops))];
        struct reference_job resolved = job;
        if (kind == SCAND_SCAN && reference_resolve(&resolved))
            return job;
    }
}

static void draw_elements(struct recipe *recipe)
{
    if (one_in(3)) {
        draw_fields(recipe->in_fields);
        draw_fields(recipe->out_fields);
        recipe->in = recipe->in == INDEXED && !one_in(4) ? SPLIT : recipe->in;
        recipe->out = recipe->out == INDEXED && !one_in(4) ? SPLIT : recipe->out;
    } else if (recipe->kind == SCAND_REPEAT && one_in(4)) {
        recipe->job.out = draw_index_type();
        recipe->in = DIRECT;
    } else if (recipe->kind != SCAND_SCAN && one_in(2)) {
        recipe->alignment = 1U << test_random_below(5);
        recipe->record_size = recipe->alignment * (unsigned)draw_scale(MAX_RECORD / recipe->alignment);
    } else {
        recipe->job = draw_numbers(recipe->kind);
    }
}

struct recipe recipe_draw(void)
{
    static const uint32_t kinds[] = {SCAND_SCAN, SCAND_SCAN, SCAND_COPY, SCAND_SELECT, SCAND_REPEAT};
    struct recipe recipe = {.kind = kinds[test_random_below(COUNT_OF(kinds))]};
    do {
        recipe.in = one_in(2) ? DIRECT : INDEXED;
        recipe.out = one_in(2) ? DIRECT : INDEXED;
    } while (recipe.kind == SCAND_SCAN && recipe.in == DIRECT && recipe.out == DIRECT);
    draw_elements(&recipe);
    if (recipe.kind == SCAND_SCAN) {
        recipe.form = 1U << test_random_below((uint64_t)__builtin_popcount(EVERY_FORM));
        recipe.has_init = recipe.job.op != REF_ARGMIN && one_in(3);
    }
    if (recipe.form == BY_MARKS || (recipe.kind == SCAND_SELECT && (!*recipe.in_fields || one_in(2))))
        recipe.mark_size = value_types[draw_type()].size;
    return recipe;
}

struct recipe recipe_draw_by_steps(unsigned forms)
{
    struct recipe recipe = {SCAND_SCAN, mix_draw(forms).forms, .in = one_in(2) ? DIRECT : INDEXED};
    recipe.out = one_in(2) ? DIRECT : INDEXED;
    draw_elements(&recipe);
    recipe.mark_size = recipe.form & (BY_MARKS | BY_GROUPS) ? 1U << test_random_below(4) : 0;
    recipe.has_inits = recipe.job.op != REF_ARGMIN && one_in(3);
    recipe.has_init = recipe.job.op != REF_ARGMIN && !recipe.has_inits && one_in(3);
    recipe.ignores_index = one_in(2);
    recipe.shares_cut = (recipe.form != BY_GROUPS && !recipe.has_inits) || one_in(3);
    return recipe;
}

static struct side side_of(const struct recipe *recipe, const uint8_t *fields, uint32_t type)
{
    if (*fields)
        return (struct side){.element = structure_of(fields)};
    if (recipe->record_size)
        return (struct side){.element = {recipe->record_size, recipe->alignment}};
    return (struct side){.element = {value_types[type].size, value_types[type].alignment}, .type = type};
}

static void find_sides(const struct recipe *recipe, struct side *in, struct side *out)
{
    *in = side_of(recipe, recipe->in_fields, recipe->job.in);
    *out = recipe->kind == SCAND_SELECT ? *in : side_of(recipe, recipe->out_fields, recipe->job.out);
}

unsigned recipe_widest(const struct recipe *recipe)
{
    struct side in, out;
    find_sides(recipe, &in, &out);
    return (unsigned)max_u64(max_u64(recipe->mark_size, 1), max_u64(in.element.size, out.element.size));
}

/* That of trials with the shapes that the recipe takes, and about its edges. */
static struct mix mix_of(const struct recipe *recipe)
{
    unsigned widest = recipe_widest(recipe);
    return (struct mix){.forms = recipe->kind == SCAND_COPY     ? LINE_SCAN | ALONG_AXIS
                                 : recipe->kind == SCAND_SELECT ? LINE_SCAN
                                 : recipe->kind == SCAND_REPEAT ? BY_OFFSETS
                                                                : recipe->form,
                        .job = {REF_OR, .in = SCAND_U8 + (widest > 1) + (widest > 2) + (widest > 4)},
                        .mark_size = recipe->mark_size,
                        .shares_cut = recipe->shares_cut,
                        .inits_type = recipe->has_inits ? SCAND_U8 : 0};
}

uint64_t recipe_draw_length(const struct recipe *recipe, uint64_t bytes)
{
    struct mix mix = mix_of(recipe);
    unsigned widest = recipe_widest(recipe);
    uint64_t tile = one_in(4) ? 128 * KIB : 4 * KIB * (1 + 2 * test_random_below(7));
    if (tile > bytes || one_in(2))
        return length_draw(&mix, bytes / widest);
    return tile / widest * draw_scale(bytes / tile) + test_random_below(3) - 1;
}

/* ---- Arrays ---- */

static struct view view_of(uint32_t type, uint64_t length)
{
    return (struct view){.type = type,
                         .size = value_types[type].size,
                         .alignment = value_types[type].alignment,
                         .length = length};
}

static struct view whole_view_of(const struct side *side, uint64_t length)
{
    return (struct view){.type = side->type,
                         .size = side->element.size,
                         .alignment = side->element.alignment,
                         .length = length};
}

/* The array has `length` elements so far, and its index gets as many. Fields often share one. */
static void draw_index(struct move *move, enum slot slot)
{
    struct view *array = &move->views[slot], *index = array + SCAND_MAX_FIELDS;
    if (slot % SCAND_MAX_FIELDS && move_indexes(move, slot - 1) && one_in(2)) {
        move->twins[slot + SCAND_MAX_FIELDS] = (uint8_t)(slot + SCAND_MAX_FIELDS);
        *index = index[-1];
        array->length = array[-1].length;
        return;
    }
    *index = view_of(draw_index_type(), array->length);
    index->is_flat = true;
    index->may_repeat = slot < SLOT_OUT;
    if (slot < SLOT_OUT || move->collides)
        array->length = one_in(2) ? array->length + 1 : draw_scale(2 * array->length);
    else if (one_in(2))
        array->length += draw_scale(array->length);
}

static bool is_a_word(const struct view *view)
{
    return view->size == view->alignment && view->size <= sizeof(uint64_t);
}

static void draw_side(struct move *move, enum slot first, uint64_t length)
{
    struct side *side = first == SLOT_IN ? &move->in : &move->out;
    enum access access = first == SLOT_IN ? move->recipe.in : move->recipe.out;
    unsigned count = side->element.field_count;
    side->is_split = access == SPLIT || (count == 1 && one_in(2));
    move->views[first] = whole_view_of(side, length);
    for (unsigned i = 0; side->is_split && i < count; i++)
        move->views[first + i] = view_of(side->element.fields[i].type, length);

    /* Two elements that are written to one place could end up mixed, unless each is written at once. */
    move->collides |= first == SLOT_OUT && is_a_word(&move->views[first]) && one_in(6);
    for (enum slot slot = first; slot < first + SCAND_MAX_FIELDS && move_has(move, slot); slot++) {
        move->views[slot].may_repeat = first == SLOT_IN;
        if (access == INDEXED || (access == SPLIT && one_in(3)))
            draw_index(move, slot);
    }
}

static void draw_copy(struct move *move)
{
    draw_side(move, SLOT_IN, move->trial.length);
    draw_side(move, SLOT_OUT, move->trial.length);
}

static void draw_select(struct move *move)
{
    const struct recipe *recipe = &move->recipe;
    struct view *views = move->views;
    uint64_t count = move->room = move->trial.length;
    bool is_narrow = move->trial.first_index + count <= INT32_MAX;
    if (recipe->out != DIRECT || !one_in(3))
        draw_side(move, SLOT_OUT, count);
    if (one_in(2))
        views[SLOT_OTHERS] = whole_view_of(&move->in, count);
    if (one_in(2))
        views[SLOT_POSITIONS] = view_of(is_narrow ? draw_index_type() : SCAND_I64, count);
    if (one_in(2))
        views[SLOT_KEPT_COUNT] = view_of(draw_index_type(), 1);
    while (views[SLOT_MARKS].size != recipe->mark_size)
        views[SLOT_MARKS] = view_of(draw_type(), count);
    views[SLOT_MARKS].may_repeat = true;
    if (!recipe->mark_size || move_has(move, SLOT_OUT) || move_has(move, SLOT_OTHERS) ||
        (recipe->in == DIRECT && one_in(2)))
        draw_side(move, SLOT_IN, count);
}

static void insert_empties(struct trial *trial)
{
    uint64_t at = one_in(3) ? trial->segments * test_random_below(2) : test_random_below(trial->segments + 1);
    uint64_t *bound = trial->bounds + at;
    memmove(bound + MANY_EMPTIES, bound, (trial->segments + 1 - at) * sizeof *bound);
    for (uint64_t i = 1; i < MANY_EMPTIES; i++)
        bound[i] = *bound;
    trial_recut(trial, trial->segments + MANY_EMPTIES);
}

static void draw_repeat(struct move *move)
{
    struct trial *trial = &move->trial;
    if (one_in(by_engine(60, 15, 15)))
        insert_empties(trial);
    move->views[SLOT_MARKS] = trial->views[MARKS];
    if (move->in.element.size)
        draw_side(move, SLOT_IN, trial->segments);
    draw_side(move, SLOT_OUT, trial->length);
}

static void draw_fold(struct move *move)
{
    const struct trial *trial = &move->trial;
    move->room = trial->cut == UNCUT ? 1 : trial->views[TOTALS].length;
    move->views[SLOT_MARKS] = trial->views[MARKS];
    move->views[SLOT_RUN_KEYS] = trial->views[RUN_KEYS];
    draw_side(move, SLOT_IN, trial->length);
    draw_side(move, SLOT_OUT, trial->kind == SCAND_SCAN ? trial->length : move->room);
    if (trial->kind == SCAND_SCAN && trial_has(trial, TOTALS))
        move->views[SLOT_TOTALS] = whole_view_of(&move->out, move->room);
    if (move->recipe.has_inits)
        move->views[SLOT_INITS] =
            move->recipe.job.in
                ? view_of(trial->job.acc, move->room)
                : (struct view){.size = sizeof(struct affine), .alignment = 8, .length = move->room};
    if (trial->joint != JOINT_NONE) {
        move->seam = trial->seams[1];
        move->views[SLOT_CARRY] = (struct view){.size = sizeof(scand_carry), .alignment = 8, .length = 1};
    }
}

/* Makes outputs the very inputs, where they are alike. */
static void draw_in_place(struct move *move)
{
    for (unsigned i = 0; i < SCAND_MAX_FIELDS; i++) {
        struct view *in = &move->views[SLOT_IN + i], *out = &move->views[SLOT_OUT + i];
        if (!out->size || out->size != in->size || out->alignment > in->alignment ||
            move_indexes(move, SLOT_IN + i) || move_indexes(move, SLOT_OUT + i))
            continue;
        move->twins[SLOT_OUT + i] = (uint8_t)(1 + SLOT_IN + i);
        in->may_repeat = false;
    }
}

/* ---- Places ---- */

static enum place draw_place(unsigned places)
{
    for (;;) {
        enum place place = (enum place)test_random_below(PLACE_LIMIT);
        if (places >> place & 1)
            return place;
    }
}

/* A kernel is compiled for the alignment that elements happen to have, so they get no more than they need. */
static void misalign(struct view *view)
{
    if (view->size % (2 * view->alignment) == 0 && view->alignment < 16)
        view->offset |= view->alignment;
}

static bool lay_out(struct move *move, const struct stage *stage)
{
    struct view *own[SLOT_LIMIT];
    size_t count = 0;
    for (enum slot slot = 0; slot < SLOT_LIMIT; slot++)
        if (move_has(move, slot) && !move->twins[slot])
            own[count++] = &move->views[slot];
    if (!trial_lay_out_views(&move->trial, own, count, stage->rig.room))
        return false;

    enum place usual = draw_place(stage->places);
    for (enum slot slot = 0; slot < SLOT_LIMIT; slot++) {
        struct view *view = &move->views[slot];
        unsigned places = move_indexes(move, slot) ? stage->indexed_places : stage->places;
        view->place = places >> usual & 1 && !one_in(4) ? usual : draw_place(places);
        if (move->twins[slot]) {
            uint32_t type = view->type;
            *view = move->views[move->twins[slot] - 1];
            view->type = type;
        } else if (view->size && test_engine() == SCAND_ENGINE_GPU && move->recipe.kind != SCAND_SCAN) {
            misalign(view);
        }
    }
    move->views[SLOT_CARRY].omits_strides = true;
    return true;
}

/* ---- The whole ---- */

static void draw_trial(struct move *move, uint64_t count)
{
    const struct recipe *recipe = &move->recipe;
    struct mix mix = mix_of(recipe);
    struct trial *trial = &move->trial;
    *trial = trial_draw(&mix, count);
    trial->job = recipe->job;
    if (recipe->kind != SCAND_SCAN) {
        trial->kind = recipe->kind;
        trial->flags = 0;
        trial->joint = JOINT_NONE;
    } else if (recipe->job.in) {
        REQUIRE(reference_resolve(&trial->job));
    }
    if ((recipe->kind == SCAND_COPY || mix.forms & (LINE_SCAN | LINE_REDUCE)) && !recipe->has_inits &&
        one_in(2))
        trial->first_index = draw_scale((uint64_t)1 << 40);
}

struct move move_draw(const struct recipe *recipe, uint64_t count, const struct stage *stage)
{
    static void (*const draw_arrays[])(struct move *) = {[SCAND_SCAN] = draw_fold,
                                                         [SCAND_COPY] = draw_copy,
                                                         [SCAND_SELECT] = draw_select,
                                                         [SCAND_REPEAT] = draw_repeat};
    for (;; count -= count / 4) {
        struct move move = {.recipe = *recipe};
        find_sides(recipe, &move.in, &move.out);
        draw_trial(&move, count);
        draw_arrays[recipe->kind](&move);
        if (move.trial.kind != SCAND_REDUCE && move.trial.kind != SCAND_REPEAT && one_in(3))
            draw_in_place(&move);
        if (lay_out(&move, stage))
            return move;
    }
}
