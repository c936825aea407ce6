/* Draws what a move's arrays hold. The image starts as random bytes, which serve as elements and as poison.
 */
#include <stdlib.h>
#include <string.h>

#include "tests/e2e/property_moves.h"

static uint8_t *element_of(const struct move *move, uint8_t *image, enum slot slot, uint64_t position)
{
    return image + move_offset(move, slot, 0, position);
}

static void write_integer(const struct move *move, uint8_t *image, enum slot slot, uint64_t position,
                          uint64_t value)
{
    memcpy(element_of(move, image, slot, position), &value, move->views[slot].size);
}

/* ---- Elements ---- */

/* Small whole numbers: their sums are exact in any order, they tie, and any type holds some of them. */
static void write_numbers(const struct move *move, uint8_t *image)
{
    const struct view *in = &move->views[SLOT_IN];
    int64_t scale = (int64_t)draw_scale(move->trial.job.acc == SCAND_F32 ? 3 : 5000);
    for (uint64_t line = 0; line < move->trial.lines; line++)
        for (uint64_t i = 0; i < in->length; i++)
            value_write(value_of_real((int64_t)test_random_below(2 * (uint64_t)scale + 1) - scale, in->type),
                        image + move_offset(move, SLOT_IN, line, i));
}

static bool needs_numbers(const struct move *move)
{
    const struct recipe *recipe = &move->recipe;
    if (!recipe->job.in || move->clear_bits || move->set_bits)
        return false;
    if (recipe->kind != SCAND_SCAN)
        return recipe->job.in != recipe->job.out && one_in(3);
    return !value_type_is_integer(move->trial.job.acc) || one_in(2);
}

static void draw_init(struct move *move)
{
    test_random_bytes(move->init, sizeof move->init);
    if (move->recipe.job.in)
        value_write(value_of_real(test_random_below(100), move->trial.job.acc), move->init);
}

static void write_inits(const struct move *move, uint8_t *image)
{
    const struct view *inits = &move->views[SLOT_INITS];
    for (uint64_t line = 0; line < move->trial.lines; line++)
        for (uint64_t i = 0; i < inits->length; i++)
            value_write(value_of_real(test_random_below(100), inits->type),
                        image + move_offset(move, SLOT_INITS, line, i));
}

/* ---- Indices ---- */

static void write_distinct_index(const struct move *move, uint8_t *image, enum slot slot, uint64_t length)
{
    uint32_t *unused = calloc(length + 1, sizeof *unused);
    REQUIRE(unused);
    for (uint64_t i = 0; i < length; i++)
        unused[i] = (uint32_t)i;
    uint64_t reach = one_in(3) ? draw_scale(length) : length;
    for (uint64_t i = 0; i < move->views[slot].length; i++) {
        uint32_t *chosen = &unused[i + test_random_below(min_u64(reach, length - i))];
        write_integer(move, image, slot, i, *chosen);
        *chosen = unused[i];
    }
    free(unused);
}

static void write_index(const struct move *move, uint8_t *image, enum slot slot)
{
    uint64_t length = move->views[slot - SCAND_MAX_FIELDS].length;
    if (slot >= SLOT_OUT_INDEX && !move->collides)
        write_distinct_index(move, image, slot, length);
    else
        for (uint64_t i = 0; i < move->views[slot].length; i++)
            write_integer(move, image, slot, i, one_in(64) ? length - 1 : test_random_below(length));
}

/* ---- Marks ---- */

/* Only a float's sign may be set in a zero, and any one other bit makes it true. */
static void write_truth(uint8_t *bytes, uint32_t type, bool truth)
{
    const struct value_type *info = &value_types[type];
    bool has_sign = !value_type_is_integer(type);
    uint64_t random = test_random(), bit = (random >> 8) % (8 * info->alignment - has_sign);
    memset(bytes, 0, info->size);
    for (unsigned end = info->alignment; has_sign && end <= info->size; end += info->alignment, random >>= 1)
        bytes[end - 1] = random & 1 ? 0x80 : 0;
    bytes[(random & 1 ? info->size - info->alignment : 0) + bit / 8] |= (uint8_t)(truth << bit % 8);
}

/* A key differs from the one before in a single bit. */
static void write_runs(const struct move *move, uint8_t *image)
{
    const struct trial *trial = &move->trial;
    const struct view *marks = &move->views[SLOT_MARKS];
    uint8_t key[16];
    test_random_bytes(key, sizeof key);
    for (uint64_t run = 0; run < trial->segments; run++) {
        key[test_random_below(marks->size)] ^= (uint8_t)(1 << run % 8);
        for (uint64_t i = trial->bounds[run]; i < trial->bounds[run + 1]; i++) {
            uint8_t *mark = image + move_offset(move, SLOT_MARKS, i / trial->length, i % trial->length);
            if (trial->cut == CUT_KEYS)
                memcpy(mark, key, marks->size);
            else
                write_truth(mark, marks->type, i == trial->bounds[run] && (i > 0 || one_in(2)));
        }
    }
}

/* Says what a select is to keep, in runs: none, all, few, most, or some. */
static void write_choices(const struct move *move, uint8_t *image)
{
    enum slot slot = move_has(move, SLOT_MARKS) ? SLOT_MARKS
                     : move->in.is_split        ? SLOT_IN + move->in.element.field_count - 1
                                                : SLOT_IN;
    uint64_t count = move->views[slot].length, longest[2] = {2, 2};
    bool keeps = one_in(2), is_constant = one_in(8);
    for (int i = 0; i < 2; i++)
        longest[i] = one_in(2) ? 2 : draw_scale(2 * count);
    for (uint64_t i = 0, end = 0; i < count; i++) {
        if (i == end && !is_constant) {
            keeps = !keeps;
            end += 1 + test_random_below(longest[keeps]);
        }
        uint8_t *bytes = element_of(move, image, slot, i);
        if (slot == SLOT_MARKS) {
            write_truth(bytes, move->views[slot].type, keeps);
        } else {
            bytes += move->in.is_split ? 0 : kept_byte(&move->in.element);
            *bytes = (*bytes & 0xfe) | keeps;
        }
    }
}

/* ---- A select's room, which has been enough for all ---- */

static uint64_t draw_room(uint64_t needed, uint64_t most, bool may_lack)
{
    if (may_lack && needed > 0 && one_in(8))
        return needed - draw_scale(needed);
    return one_in(2) ? needed : most;
}

static void fit_room(struct move *move, const uint8_t *image, bool may_lack)
{
    uint64_t count = move->trial.length, kept = 0;
    for (uint64_t i = 0; i < count; i++)
        kept += move_keeps(move, image, i);
    move->views[SLOT_OTHERS].length = draw_room(count - kept, count, may_lack);
    for (enum slot slot = SLOT_OUT; slot < SLOT_OUT_INDEX; slot++)
        if (move->twins[slot])
            return;
    move->views[SLOT_POSITIONS].length = move->room = draw_room(kept, count, may_lack);
    for (enum slot slot = SLOT_OUT; slot < SLOT_OUT_INDEX; slot++)
        move->views[move_indexes(move, slot) ? slot + SCAND_MAX_FIELDS : slot].length = move->room;
}

/* ---- Faults ---- */

uint64_t wild_index(uint64_t length, unsigned size)
{
    uint64_t sign = (uint64_t)1 << (8 * size - 1);
    /* The last would be in range if it lost its upper bits, by itself or when multiplied by a stride. */
    const uint64_t values[] = {
        length, length,   length + 1,           UINT64_MAX,
        sign,   sign - 1, test_random() | sign, sign >> test_random_below((uint64_t)4 * size) | length};
    return values[test_random_below(COUNT_OF(values))];
}

static uint64_t draw_position(uint64_t count)
{
    return one_in(3) ? (count - 1) * test_random_below(2) : test_random_below(count);
}

static void spoil_offsets(const struct move *move, uint8_t *image)
{
    const struct trial *trial = &move->trial;
    uint64_t position = draw_position(trial->segments + 1);
    uint64_t wild = wild_index(trial->length + 1, move->views[SLOT_MARKS].size);
    write_integer(move, image, SLOT_MARKS, position,
                  position > 0 && one_in(2) ? trial->bounds[position - 1] - 1 : wild);
}

static void spoil_index(struct move *move, uint8_t *image, enum slot slot)
{
    struct view *index = &move->views[slot], *array = index - SCAND_MAX_FIELDS;
    if (one_in(8))
        array->length = 0;
    for (uint64_t left = draw_scale(3); left > 0; left--)
        write_integer(move, image, slot, draw_position(index->length),
                      wild_index(array->length, index->size));
}

/* In one of the indices, or else in the offsets, if there are any. */
static void plant_fault(struct move *move, uint8_t *image)
{
    enum slot slots[SLOT_LIMIT];
    size_t count = 0;
    for (enum slot slot = 0; slot <= SLOT_MARKS; slot++)
        if (move_has(move, slot) && move->views[slot].length > 0 &&
            (slot == SLOT_MARKS ? move->trial.cut == CUT_OFFSETS && move->trial.lines > 0
                                : slot_is_index(slot)))
            slots[count++] = slot;
    if (count == 0)
        return;
    enum slot slot = slots[test_random_below(count)];
    if (slot == SLOT_MARKS)
        spoil_offsets(move, image);
    else
        spoil_index(move, image, slot);
}

/* ---- The whole ---- */

void move_write_data(struct move *move, uint8_t *image)
{
    const struct trial *trial = &move->trial;
    test_random_bytes(image, trial->size);
    for (uint64_t i = 0; (move->clear_bits || move->set_bits) && i < trial->size; i++)
        image[i] = (image[i] & ~move->clear_bits) | move->set_bits;
    if (needs_numbers(move))
        write_numbers(move, image);
    if (move->recipe.has_init)
        draw_init(move);
    if (move->views[SLOT_INITS].type)
        write_inits(move, image);
    if (move_has(move, SLOT_CARRY))
        memset(element_of(move, image, SLOT_CARRY, 0), 0, sizeof(scand_carry));

    for (enum slot slot = 0; slot < SLOT_MARKS; slot++)
        if (slot_is_index(slot) && move_has(move, slot) && !move->twins[slot])
            write_index(move, image, slot);
    for (uint64_t i = 0; trial->cut == CUT_OFFSETS && i <= trial->segments; i++)
        write_integer(move, image, SLOT_MARKS, i, trial->bounds[i]);
    for (uint64_t i = 0; trial->cut == CUT_GROUPS && i < trial->length; i++)
        write_integer(move, image, SLOT_MARKS, i, trial->keys[i]);
    if (trial_has_runs(trial))
        write_runs(move, image);

    /* A job has one kind of fault at most, so that it is plain which it must report. */
    bool lacks_room = trial_has_runs(trial) && move->room < trial->segments;
    bool is_spoiled = move->may_be_faulty && !lacks_room && !move_has(move, SLOT_CARRY) && one_in(8);
    if (trial->kind == SCAND_SELECT) {
        write_choices(move, image);
        fit_room(move, image, move->may_be_faulty && !is_spoiled);
    }
    if (is_spoiled)
        plant_fault(move, image);
}
