/* The reference for moves. It goes through the image one element at a time, and compares each result with
 * what the job wrote. Every byte that holds no result must be as it was. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/e2e/property_moves.h"

/* Of a byte in the layout: an output's has 1 + its place, and perhaps this. */
enum { NOT_YET_MATCHED = 0x80 };

struct judge {
    const struct move *move;
    const struct rig *rig;
    uint8_t *claims;
    uint64_t line;
    bool may_be_unwritten;
};

/* ---- Reading the image ---- */

static struct value value_in(const struct move *move, const uint8_t *image, enum slot slot, uint64_t line,
                             uint64_t position)
{
    return value_read(image + move_offset(move, slot, line, position), move->views[slot].type);
}

static bool is_true(struct value value)
{
    return value.re != 0 || value.im != 0;
}

static bool is_in_range(const struct move *move, enum slot index, struct value value)
{
    return value.re >= 0 && value.re < move->views[index - SCAND_MAX_FIELDS].length;
}

static uint64_t locate(const struct move *move, const uint8_t *image, enum slot slot, uint64_t line,
                       uint64_t position)
{
    if (!move_indexes(move, slot))
        return move_offset(move, slot, line, position);
    enum slot index = slot + SCAND_MAX_FIELDS;
    struct value value = value_in(move, image, index, 0, position);
    if (!is_in_range(move, index, value))
        move_fail(move, "%s[%" PRIu64 "] is %s, but the job did not fail for it",
                  move_array_name(move, index), position, value_text(value).text);
    return move_offset(move, slot, line, value_bits(value));
}

static void read_input(const struct move *move, const uint8_t *image, uint64_t line, uint64_t position,
                       uint8_t *element)
{
    const struct structure *in = &move->in.element;
    memset(element, 0, in->size);
    for (unsigned i = 0; i < (move->in.is_split ? in->field_count : 1); i++)
        memcpy(element + in->fields[i].offset, image + locate(move, image, SLOT_IN + i, line, position),
               move->views[SLOT_IN + i].size);
}

bool move_keeps(const struct move *move, const uint8_t *image, uint64_t position)
{
    if (move_has(move, SLOT_MARKS))
        return is_true(value_in(move, image, SLOT_MARKS, 0, position));
    uint8_t element[MAX_RECORD];
    read_input(move, image, 0, position, element);
    return element[kept_byte(&move->in.element)] & 1;
}

/* ---- Comparing ---- */

static _Noreturn void fail_at(const struct judge *judge, enum slot slot, uint64_t position,
                              const uint8_t *wanted, uint64_t offset)
{
    const struct view *view = &judge->move->views[slot];
    const uint8_t *found = rig_bytes(judge->rig, view->place) + offset;
    char wanted_text[2 * MAX_RECORD + 1], found_text[2 * MAX_RECORD + 1];
    for (size_t i = 0; i < view->size; i++) {
        snprintf(wanted_text + 2 * i, 3, "%02x", wanted[i]);
        snprintf(found_text + 2 * i, 3, "%02x", found[i]);
    }
    move_fail(judge->move, "element %" PRIu64 " of line %" PRIu64 " of %s has the bytes %s%s, and not %s",
              position, judge->line, move_array_name(judge->move, slot), found_text,
              memcmp(found, judge->rig->image + offset, view->size) ? "" : " as before", wanted_text);
}

/* Which NaN a computed result holds is not specified. */
static bool is_same(const struct move *move, enum slot slot, const uint8_t *wanted, const uint8_t *found)
{
    const struct view *view = &move->views[slot];
    bool computes = move->recipe.kind == SCAND_SCAN ? slot != SLOT_RUN_KEYS : move->in.type != move->out.type;
    return memcmp(wanted, found, view->size) == 0 ||
           (computes && view->type && value_is_at(value_read(wanted, view->type), found));
}

/* Where an index repeats, it is enough that one of the elements matches. */
static void expect_bytes(struct judge *judge, enum slot slot, uint64_t position, const void *wanted)
{
    const struct move *move = judge->move;
    const struct view *view = &move->views[slot];
    if (!move_has(move, slot))
        return;
    uint64_t offset = locate(move, judge->rig->image, slot, judge->line, position);
    const uint8_t *found = rig_bytes(judge->rig, view->place) + offset;
    if (is_same(move, slot, wanted, found) ||
        (judge->may_be_unwritten && memcmp(found, judge->rig->image + offset, view->size) == 0))
        memset(judge->claims + offset, 1 + (int)view->place, view->size);
    else if (!move->collides || !move_indexes(move, slot))
        fail_at(judge, slot, position, wanted, offset);
    else if (!judge->claims[offset])
        judge->claims[offset] = NOT_YET_MATCHED;
}

static void expect_output(struct judge *judge, uint64_t position, const uint8_t *element)
{
    const struct side *out = &judge->move->out;
    for (unsigned i = 0; i < (out->is_split ? out->element.field_count : 1); i++)
        expect_bytes(judge, SLOT_OUT + i, position, element + out->element.fields[i].offset);
}

static void excuse(struct judge *judge, enum slot slot)
{
    const struct view *view = &judge->move->views[slot];
    for (uint64_t line = 0; line < move_line_count(judge->move, slot); line++)
        for (uint64_t i = 0; i < view->length; i++)
            memset(judge->claims + move_offset(judge->move, slot, line, i), 1 + (int)view->place, view->size);
}

static void check_other_bytes(const struct judge *judge)
{
    const struct move *move = judge->move;
    const uint8_t *image = judge->rig->image, *claims = judge->claims;
    const uint64_t size = move->trial.size;
    const uint8_t *unmatched = move->collides ? memchr(claims, NOT_YET_MATCHED, size) : NULL;
    if (unmatched)
        move_fail(move, "byte %td has none of the elements that were scattered there", unmatched - claims);
    for (enum place place = 0; place < PLACE_LIMIT; place++) {
        const uint8_t *bytes = move_places(move) >> place & 1 ? rig_bytes(judge->rig, place) : image;
        for (uint64_t start = 0, end; start < size; start = end) {
            end = min_u64(start + KIB, size);
            for (uint64_t i = memcmp(bytes + start, image + start, end - start) ? start : end; i < end; i++)
                if (bytes[i] != image[i] && claims[i] != 1 + place)
                    move_fail(move, "byte %" PRIu64 " of %s holds no result, yet was written", i,
                              place_names[place]);
        }
    }
    test_passed();
}

/* ---- Copies, selects and repeats. Like folds, each returns the result's `segments`. ---- */

/* The input's element at `source`, as it is written at `position`. */
static void transform(const struct judge *judge, uint64_t source, uint64_t position, uint8_t *result)
{
    const struct move *move = judge->move;
    uint8_t element[MAX_RECORD];
    if (!move_has(move, SLOT_IN)) {
        value_write(value_of_bits(source, move->out.type), result);
        return;
    }
    read_input(move, judge->rig->image, judge->line, source, element);
    if (move->op)
        affine_store(&move->out.element,
                     affine_load(&move->in.element, element, move->trial.first_index + position), result);
    else if (move->in.type != move->out.type)
        value_write(value_convert(value_read(element, move->in.type), move->out.type), result);
    else
        memcpy(result, element, move->in.element.size);
}

static uint64_t expect_copy(struct judge *judge)
{
    uint8_t result[MAX_RECORD];
    for (judge->line = 0; judge->line < judge->move->trial.lines; judge->line++) {
        for (uint64_t i = 0; i < judge->move->trial.length; i++) {
            transform(judge, i, i, result);
            expect_output(judge, i, result);
        }
    }
    return 0;
}

static uint64_t expect_select(struct judge *judge)
{
    const struct move *move = judge->move;
    const uint8_t *image = judge->rig->image;
    uint8_t element[MAX_RECORD];
    uint64_t kept = 0;
    for (uint64_t i = 0; i < move->trial.length; i++) {
        bool keeps = move_keeps(move, image, i);
        bool fits = keeps ? kept < move->room : i - kept < move->views[SLOT_OTHERS].length;
        if (fits && move_has(move, keeps ? SLOT_OUT : SLOT_OTHERS))
            read_input(move, image, 0, i, element);
        if (fits && keeps) {
            expect_output(judge, kept, element);
            expect_bytes(judge, SLOT_POSITIONS, kept, &(uint64_t){move->trial.first_index + i});
        } else if (fits) {
            expect_bytes(judge, SLOT_OTHERS, i - kept, element);
        }
        kept += keeps;
    }
    expect_bytes(judge, SLOT_KEPT_COUNT, 0, &kept);
    return kept;
}

static uint64_t offset_at(const struct judge *judge, uint64_t position)
{
    return value_bits(value_in(judge->move, judge->rig->image, SLOT_MARKS, 0, position));
}

static uint64_t expect_repeat(struct judge *judge)
{
    uint8_t result[MAX_RECORD];
    for (uint64_t segment = 0, i = 0; segment < judge->move->trial.segments; segment++) {
        for (uint64_t end = offset_at(judge, segment + 1); i < end; i++) {
            transform(judge, segment, i, result);
            expect_output(judge, i, result);
        }
    }
    return judge->move->trial.segments;
}

/* ---- Folds ---- */

struct fold {
    struct reference built_in;
    struct affine users;
};

static struct fold fold_start(const struct judge *judge, uint64_t segment)
{
    const struct move *move = judge->move;
    struct fold fold = {.built_in.job = move->trial.job, .users = AFFINE_IDENTITY};
    const void *init = move->recipe.has_init ? move->init : NULL;
    if (move_has(move, SLOT_INITS) && segment < move->room)
        init = judge->rig->image + move_offset(move, SLOT_INITS, judge->line, segment);
    if (init && move->op)
        memcpy(&fold.users, init, sizeof fold.users);
    else if (init)
        reference_add_init(&fold.built_in, value_read(init, move->trial.job.acc));
    return fold;
}

/* A user's load counts from the line's start, and argmin from the segment's unless that is a group. */
static void fold_add(const struct judge *judge, struct fold *fold, uint64_t start, uint64_t position)
{
    const struct move *move = judge->move;
    uint8_t element[MAX_RECORD];
    uint64_t index = move->trial.first_index + position;
    read_input(move, judge->rig->image, judge->line, position, element);
    if (move->op)
        fold->users = affine_combine(
            fold->users, affine_load(&move->in.element, element, move->recipe.ignores_index ? 0 : index));
    else
        reference_add(&fold->built_in, element, move->trial.cut == CUT_GROUPS ? index : index - start);
}

static const uint8_t *fold_result(const struct move *move, const struct fold *fold, uint8_t *result)
{
    if (move->op)
        affine_store(&move->out.element, fold->users, result);
    else
        value_write(reference_result(&fold->built_in), result);
    return result;
}

static void expect_segment(struct judge *judge, uint64_t segment, uint64_t start, uint64_t end)
{
    const struct move *move = judge->move;
    const struct trial *trial = &move->trial;
    struct fold fold = fold_start(judge, segment);
    uint8_t result[MAX_RECORD];
    for (uint64_t done = 0; done < end - start; done++) {
        uint64_t i = trial_position(trial, trial->flags & SCAND_REVERSE ? end - 1 - done : start + done);
        if (trial->flags & SCAND_EXCLUSIVE)
            expect_output(judge, i, fold_result(move, &fold, result));
        fold_add(judge, &fold, start, i);
        if (trial->kind == SCAND_SCAN && !(trial->flags & SCAND_EXCLUSIVE))
            expect_output(judge, i, fold_result(move, &fold, result));
    }
    if (segment >= move->room)
        return;
    if (trial->kind == SCAND_REDUCE)
        expect_output(judge, segment, fold_result(move, &fold, result));
    expect_bytes(judge, SLOT_TOTALS, segment, fold_result(move, &fold, result));
    if (move_has(move, SLOT_RUN_KEYS))
        expect_bytes(judge, SLOT_RUN_KEYS, segment,
                     judge->rig->image + move_offset(move, SLOT_MARKS, 0, start));
}

static bool starts_a_run(const struct judge *judge, uint64_t position)
{
    const struct move *move = judge->move;
    const uint8_t *image = judge->rig->image;
    if (move->trial.cut == CUT_HEADS)
        return is_true(value_in(move, image, SLOT_MARKS, judge->line, position));
    return memcmp(image + move_offset(move, SLOT_MARKS, judge->line, position - 1),
                  image + move_offset(move, SLOT_MARKS, judge->line, position),
                  move->views[SLOT_MARKS].size) != 0;
}

static uint64_t find_end(const struct judge *judge, uint64_t segment, uint64_t start)
{
    const struct trial *trial = &judge->move->trial;
    if (trial->cut == CUT_OFFSETS)
        return offset_at(judge, segment + 1);
    if (trial->cut == CUT_GROUPS)
        return trial->bounds[segment + 1];
    if (!trial_has_runs(trial))
        return start +
               min_u64(trial->length - start, trial->cut == UNCUT ? UINT64_MAX : trial->segment_length);
    while (++start < trial->length && !starts_a_run(judge, start))
        continue;
    return start;
}

static uint64_t expect_fold(struct judge *judge)
{
    const struct trial *trial = &judge->move->trial;
    bool is_counted = trial->cut == CUT_OFFSETS || trial->cut == CUT_GROUPS;
    uint64_t least = trial->cut == UNCUT ? 1 : is_counted ? trial->segments : 0, segment = 0;
    for (judge->line = 0; judge->line < trial->lines; judge->line++) {
        segment = 0;
        for (uint64_t start = 0, end; start < trial->length || segment < least; start = end) {
            end = find_end(judge, segment, start);
            expect_segment(judge, segment++, start, end);
        }
    }
    excuse(judge, SLOT_CARRY);
    if (trial_has_runs(trial))
        return trial_counts_runs(trial) ? segment : 0;
    return trial->cut == UNCUT ? trial->lines : trial->segments;
}

/* ---- Faults ---- */

static bool names_entry(const struct judge *judge, const char *message, const char *name, enum slot slot,
                        uint64_t position)
{
    char words[160];
    snprintf(words, sizeof words, "%s[%" PRIu64 "] is %s,", name, position,
             value_text(value_in(judge->move, judge->rig->image, slot, 0, position)).text);
    return strncmp(message, words, strlen(words)) == 0;
}

/* Any that is out of range will do, even one that no result needs. */
static bool names_bad_index(const struct judge *judge, const char *message)
{
    const struct move *move = judge->move;
    for (enum slot slot = 0; slot < SLOT_MARKS; slot++) {
        const char *name = move_array_name(move, slot);
        size_t length = strlen(name);
        if (!slot_is_index(slot) || strncmp(message, name, length) != 0 || message[length] != '[')
            continue;
        uint64_t position = strtoull(message + length + 1, NULL, 10);
        return move_has(move, slot) && position < move->views[slot].length &&
               !is_in_range(move, slot, value_in(move, judge->rig->image, slot, 0, position)) &&
               names_entry(judge, message, name, slot, position);
    }
    return false;
}

/* Whether there is one. The job must have failed for the first. */
static bool check_bad_offset(const struct judge *judge, const scand_error *error)
{
    const struct trial *trial = &judge->move->trial;
    for (uint64_t i = 0, earlier = 0; trial->cut == CUT_OFFSETS && i <= trial->segments; i++) {
        uint64_t offset = offset_at(judge, i);
        if (offset >= earlier && offset <= (i ? trial->length : 0) &&
            (i < trial->segments || offset == trial->length)) {
            earlier = offset;
            continue;
        }
        if (error->code != SCAND_ERR_INVALID || !names_entry(judge, error->message, "offsets", SLOT_MARKS, i))
            move_fail(judge->move, "offsets[%" PRIu64 "] is %" PRId64 ", yet: %d %s", i, (int64_t)offset,
                      error->code, error->message);
        return true;
    }
    return false;
}

static bool lacks_room(const struct move *move, uint64_t segments)
{
    if (move->trial.kind != SCAND_SELECT)
        return trial_has_runs(&move->trial) && segments > move->room;
    return ((move_has(move, SLOT_OUT) || move_has(move, SLOT_POSITIONS)) && segments > move->room) ||
           (move_has(move, SLOT_OTHERS) && move->trial.length - segments > move->views[SLOT_OTHERS].length);
}

/* ---- The whole ---- */

static struct judge judge_create(const struct move *move, const struct rig *rig)
{
    static uint8_t *claims; /* which a test that fails could not free */
    rig_fetch(rig, move_places(move), move->trial.size);
    free(claims);
    REQUIRE(claims = calloc(move->trial.size + 1, 1));
    return (struct judge){move, rig, .claims = claims};
}

static void excuse_outputs(struct judge *judge)
{
    for (enum slot slot = 0; slot < SLOT_LIMIT; slot++)
        if (slot_is_written(slot))
            excuse(judge, slot);
}

static void check_results(struct judge *judge, const scand_result *result)
{
    static uint64_t (*const expect[])(struct judge *) = {expect_fold, expect_fold, expect_copy, expect_select,
                                                         expect_repeat};
    const struct move *move = judge->move;
    const scand_error *error = &result->error;
    bool is_short = error->code == SCAND_ERR_INVALID && strstr(error->message, "room");
    if (error->code != 0 && !is_short)
        move_fail(move, "%d %s", error->code, error->message);
    /* A job that fails is not copied back to ordinary memory, and one of several steps counts its runs first.
     */
    bool has_steps = move->trial.flags & SCAND_REVERSE || move->recipe.shares_cut || move->recipe.has_inits;
    judge->may_be_unwritten = is_short && (move_places(move) >> ORDINARY & 1 || has_steps);
    uint64_t segments = expect[move->trial.kind](judge);
    if (result->segments != segments || is_short != lacks_room(move, segments))
        move_fail(move, "the result should count %" PRIu64 ", and has %" PRIu64 " and: %d %s", segments,
                  result->segments, error->code, error->message);
}

void move_judge(const struct move *move, const struct rig *rig, const scand_result *result)
{
    struct judge judge = judge_create(move, rig);
    if (check_bad_offset(&judge, &result->error) ||
        (result->error.code == SCAND_ERR_INVALID && names_bad_index(&judge, result->error.message)))
        excuse_outputs(&judge);
    else
        check_results(&judge, result);
    check_other_bytes(&judge);
}

void move_check_other_bytes(const struct move *move, const struct rig *rig)
{
    struct judge judge = judge_create(move, rig);
    excuse_outputs(&judge);
    check_other_bytes(&judge);
}
