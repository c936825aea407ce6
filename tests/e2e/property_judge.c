/* Judges every byte of the places that a trial uses. Each output is checked and then put back as it was, so
 * that what differs from the image at the end is stray. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/hash.h"
#include "common/util.h"
#include "tests/e2e/property.h"

/* One line of each array. */
struct walk {
    const struct trial *trial;
    const struct rig *rig;
    uint64_t number;
    struct line lines[ROLE_LIMIT];
    uint8_t *bytes[ROLE_LIMIT];
    uint64_t *hash; /* see trial_judge */
};

/* A line or a segment, as far as it has been judged. */
struct running_fold {
    struct reference fold;
    uint64_t done, length; /* elements */

    /* A float sum's last result, if there is one, and which way each of its parts may have moved since. */
    struct value last;
    bool has_last, may_rise[2], may_fall[2];
};

/* A segment, a piece or a whole line: the elements at places `start` to `end`, whose total is number `slot`.
 */
struct stretch {
    uint64_t start, end, slot;
};

static struct walk walk_create(const struct trial *trial, const struct rig *rig)
{
    struct walk walk = {.trial = trial, .rig = rig};
    for (enum role role = 0; role < ROLE_LIMIT; role++)
        walk.bytes[role] = rig_bytes(rig, trial->views[role].place);
    return walk;
}

static void walk_to(struct walk *walk, uint64_t number)
{
    walk->number = number;
    for (enum role role = 0; role < ROLE_LIMIT; role++)
        if (trial_has(walk->trial, role))
            walk->lines[role] = trial_line(walk->trial, role, number);
}

static const uint8_t *before(const struct walk *walk, enum role role, uint64_t position)
{
    return walk->rig->image + line_at(walk->lines[role], position);
}

static uint8_t *after(const struct walk *walk, enum role role, uint64_t position)
{
    return walk->bytes[role] + line_at(walk->lines[role], position);
}

static void put_back(const struct walk *walk, enum role role, uint64_t position)
{
    memcpy(after(walk, role, position), before(walk, role, position), walk->trial->views[role].size);
}

/* ---- Segments. Marks are read back from the image, since one that is broadcast is not as it was drawn. ----
 */

static bool starts_run(const struct walk *walk, uint64_t position)
{
    const struct view *marks = &walk->trial->views[MARKS];
    if (walk->trial->cut == CUT_KEYS)
        return memcmp(before(walk, MARKS, position - 1), before(walk, MARKS, position), marks->size) != 0;
    struct value head = value_read(before(walk, MARKS, position), marks->type);
    return head.re != 0 || head.im != 0;
}

/* Moves on to the next segment, if there is one. Start from NO_SEGMENT_YET. */
#define NO_SEGMENT_YET ((struct stretch){.slot = UINT64_MAX})
static bool next_segment(const struct walk *walk, struct stretch *segment)
{
    const struct trial *trial = walk->trial;
    uint64_t start = segment->start = segment->end, slot = ++segment->slot;
    switch (trial->cut) {
    case UNCUT:
        segment->end = trial->length;
        return slot == 0;
    case CUT_LENGTH:
        segment->end += min_u64(trial->segment_length, trial->length - start);
        return start < trial->length;
    case CUT_OFFSETS:
    case CUT_GROUPS:
        segment->end = trial->bounds[min_u64(slot + 1, trial->segments)];
        return slot < trial->segments;
    default:
        do
            segment->end++;
        while (segment->end < trial->length && !starts_run(walk, segment->end));
        return start < trial->length;
    }
}

/* What the result should say. */
static uint64_t count_segments(struct walk *walk)
{
    const struct trial *trial = walk->trial;
    if (!trial_has_runs(trial))
        return trial->cut == UNCUT ? trial->lines : trial->segments;
    if (!trial_counts_runs(trial) || trial->lines == 0)
        return 0;
    struct stretch run = NO_SEGMENT_YET;
    walk_to(walk, 0);
    while (next_segment(walk, &run))
        continue;
    return run.slot;
}

/* ---- Outputs ---- */

INLINES_ALL static void add_element(struct running_fold *running, const void *element, uint64_t index)
{
    const struct reference_job *job = &running->fold.job;
    reference_add(&running->fold, element, index);
    running->done++;
    if (job->op != REF_SUM || value_type_is_integer(job->acc))
        return;
    struct value x = value_convert(value_read(element, job->in), job->acc);
    bool is_skipped = job->skip_nan && (isnan(x.re) || isnan(x.im));
    for (int i = 0; i < 2 && !is_skipped; i++) {
        running->may_rise[i] |= (i ? x.im : x.re) > 0;
        running->may_fall[i] |= (i ? x.im : x.re) < 0;
    }
}

/* A float sum never moves against its input. A NaN may be converted to any number, and bool has no order. */
INLINES_ALL static void judge_step(const struct walk *walk, enum role role, uint64_t position,
                                   struct running_fold *running)
{
    const struct trial *trial = walk->trial;
    struct value now = value_read(after(walk, role, position), trial->job.out), last = running->last;
    if (trial->job.out == SCAND_BOOL || isnan(running->fold.value.re) || isnan(running->fold.value.im))
        return;
    for (int i = 0; i < 2 && running->has_last; i++) {
        long double from = i ? last.im : last.re, to = i ? now.im : now.re;
        if ((to > from && !running->may_rise[i]) || (to < from && !running->may_fall[i]))
            trial_fail(trial, walk->rig,
                       "%s[%" PRIu64 "] of line %" PRIu64 " moves against the input: from %s to %s",
                       role_names[role], position, walk->number, value_text(last).text, value_text(now).text);
    }
    *running = (struct running_fold){running->fold, running->done, running->length, now, .has_last = true};
    if (role == OUT && running->done > 0 && running->done < running->length)
        *walk->hash = hash_more(*walk->hash, after(walk, role, position), trial->views[role].size);
}

static void judge_output(const struct walk *walk, enum role role, uint64_t position, struct stretch stretch,
                         struct running_fold *running)
{
    const struct trial *trial = walk->trial;
    const struct reference *fold = &running->fold;
    const uint8_t *found = after(walk, role, position);
    if (!reference_accepts(fold, found, trial->data >= DATA_ROUNDING))
        trial_fail(trial, walk->rig,
                   "%s[%" PRIu64 "] of line %" PRIu64 " is %s%s, not %s; segment %" PRIu64
                   " runs from %" PRIu64 " to %" PRIu64,
                   role_names[role], position, walk->number,
                   value_text(value_read(found, trial->job.out)).text,
                   memcmp(found, before(walk, role, position), trial->views[role].size) ? "" : " (as before)",
                   value_text(reference_result(fold)).text, stretch.slot, stretch.start, stretch.end);
    if (trial_sums_floats(trial) && trial->kind == SCAND_SCAN)
        judge_step(walk, role, position, running);
    put_back(walk, role, position);
}

static uint64_t position_scanned(const struct trial *trial, struct stretch stretch, uint64_t step)
{
    return trial_position(trial,
                          trial->flags & SCAND_REVERSE ? stretch.end - 1 - step : stretch.start + step);
}

static void judge_total_bits(const struct walk *walk, struct stretch stretch)
{
    const struct trial *trial = walk->trial;
    uint64_t last = position_scanned(trial, stretch, stretch.end - stretch.start - 1);
    const uint8_t *total = after(walk, TOTALS, stretch.slot), *output = after(walk, OUT, last);
    if (memcmp(total, output, trial->views[OUT].size) != 0)
        trial_fail(trial, walk->rig,
                   "totals[%" PRIu64 "] (%s) and out[%" PRIu64 "] (%s) of line %" PRIu64
                   " have different bits",
                   stretch.slot, value_text(value_read(total, trial->job.out)).text, last,
                   value_text(value_read(output, trial->job.out)).text, walk->number);
}

static void judge_run_key(const struct walk *walk, struct stretch run)
{
    const struct view *keys = &walk->trial->views[RUN_KEYS];
    const uint8_t *found = after(walk, RUN_KEYS, run.slot), *key = before(walk, MARKS, run.start);
    if (memcmp(found, key, keys->size) != 0)
        trial_fail(walk->trial, walk->rig,
                   "run_keys[%" PRIu64 "] (%s) has not the bits of keys[%" PRIu64 "] (%s)", run.slot,
                   value_text(value_read(found, keys->type)).text, run.start,
                   value_text(value_read(key, keys->type)).text);
    put_back(walk, RUN_KEYS, run.slot);
}

/* For argmin and argmax, the stretch's first element has `first_index`, unless it is a group. */
static void judge_stretch(const struct walk *walk, struct stretch stretch, uint64_t first_index,
                          struct running_fold *running)
{
    const struct trial *trial = walk->trial;
    bool exclusive = trial->flags & SCAND_EXCLUSIVE, inclusive = trial->kind == SCAND_SCAN && !exclusive;
    if (inclusive && trial_has(trial, TOTALS) && stretch.start < stretch.end)
        judge_total_bits(walk, stretch);

    for (uint64_t step = 0; step < stretch.end - stretch.start; step++) {
        uint64_t i = position_scanned(trial, stretch, step);
        if (exclusive)
            judge_output(walk, OUT, i, stretch, running);
        add_element(running, trial_has(trial, IN) ? before(walk, IN, i) : &(uint8_t){1},
                    trial->cut == CUT_GROUPS ? i : first_index + i - stretch.start);
        if (inclusive)
            judge_output(walk, OUT, i, stretch, running);
    }
    if (trial_has(trial, TOTALS))
        judge_output(walk, TOTALS, stretch.slot, stretch, running);
    if (trial_has(trial, RUN_KEYS) && walk->number == 0)
        judge_run_key(walk, stretch);
}

static void judge_pieces(const struct walk *walk, const struct reference *fresh)
{
    const struct trial *trial = walk->trial;
    struct running_fold running = {*fresh, .length = trial->length};
    for (unsigned i = 0; i < trial->pieces; i++) {
        uint64_t start = piece_start(trial, i), end = start + trial->seams[i + 1] - trial->seams[i];
        judge_stretch(walk, (struct stretch){start, end, i}, trial->first_index + start, &running);
        if (trial->joint == JOINT_GATHERED || i == 0)
            put_back(walk, CARRIES, i);
    }
}

static void judge_segments(const struct walk *walk, const struct reference *fresh)
{
    for (struct stretch segment = NO_SEGMENT_YET; next_segment(walk, &segment);) {
        struct running_fold running = {*fresh, .length = segment.end - segment.start};
        if (trial_has(walk->trial, INITS))
            reference_add_init(&running.fold,
                               value_read(before(walk, INITS, segment.slot), walk->trial->views[INITS].type));
        judge_stretch(walk, segment, walk->trial->first_index, &running);
    }
}

static void judge_lines(struct walk *walk)
{
    const struct trial *trial = walk->trial;
    struct reference fresh = {.job = trial->job,
                              .zeros_vary = trial->cut == CUT_GROUPS && trial->kind == SCAND_REDUCE &&
                                            trial_sums_floats(trial)};
    if (trial->has_init)
        reference_add_init(&fresh, value_read(trial->init, trial->init_type));
    for (uint64_t number = 0; number < trial->lines; number++) {
        walk_to(walk, number);
        if (trial->joint == JOINT_NONE)
            judge_segments(walk, &fresh);
        else
            judge_pieces(walk, &fresh);
    }
}

static void judge_integer(const struct walk *walk, enum role role, uint64_t position, uint64_t wanted)
{
    struct value found = value_read(after(walk, role, position), walk->trial->views[role].type);
    if (found.re != wanted)
        trial_fail(walk->trial, walk->rig, "%s[%" PRIu64 "] is %s, not %" PRIu64,
                   role == OUT ? "order" : "group_offsets", position, value_text(found).text, wanted);
    put_back(walk, role, position);
}

static void judge_group_job(struct walk *walk)
{
    const struct trial *trial = walk->trial;
    walk_to(walk, 0);
    for (uint64_t i = 0; trial_has(trial, TOTALS) && i <= trial->segments; i++)
        judge_integer(walk, TOTALS, i, trial->bounds[i]);
    for (uint64_t i = 0; trial_has(trial, OUT) && i < trial->length; i++)
        judge_integer(walk, OUT, i, trial->order[i]);
}

static void judge_lack_of_room(const struct trial *trial, const struct rig *rig, const scand_result *result)
{
    char needed[24];
    snprintf(needed, sizeof needed, " %" PRIu64, result->segments);
    if (!strstr(result->error.message, needed))
        trial_fail(trial, rig, "%s runs do not fit, yet the job says \"%s\"", needed + 1,
                   result->error.message);
    trial_excuse(trial, rig, OUT);
    trial_excuse(trial, rig, TOTALS);
    trial_excuse(trial, rig, RUN_KEYS);
}

uint64_t trial_judge(const struct trial *trial, const struct rig *rig, const scand_result *result)
{
    uint64_t hash = HASH_START;
    struct walk walk = walk_create(trial, rig);
    walk.hash = &hash;
    uint64_t segments = count_segments(&walk);
    bool lacks_room = trial_has_runs(trial) && segments > trial->views[TOTALS].length;
    if (result->error.code != (lacks_room ? SCAND_ERR_INVALID : 0) || result->engine != test_engine() ||
        result->segments != segments)
        trial_fail(trial, rig,
                   "there are %" PRIu64 " segments; the result has %" PRIu64 ", engine %u and \"%s\"",
                   segments, result->segments, result->engine, result->error.message);
    if (lacks_room)
        judge_lack_of_room(trial, rig, result);
    else if (trial->kind == SCAND_GROUP)
        judge_group_job(&walk);
    else
        judge_lines(&walk);
    trial_check_other_bytes(trial, rig);
    return hash;
}

/* ---- Other bytes ---- */

void trial_excuse(const struct trial *trial, const struct rig *rig, enum role role)
{
    struct walk walk = walk_create(trial, rig);
    for (uint64_t number = 0; trial_has(trial, role) && number < trial->lines; number++) {
        walk_to(&walk, number);
        for (uint64_t i = 0; i < trial->views[role].length; i++)
            put_back(&walk, role, i);
    }
}

void trial_check_other_bytes(const struct trial *trial, const struct rig *rig)
{
    for (enum place place = 0; place < PLACE_LIMIT; place++) {
        const uint8_t *bytes = rig_bytes(rig, place);
        if (!trial_uses(trial, place) || memcmp(bytes, rig->image, trial->size) == 0)
            continue;
        uint64_t stray = 0;
        while (bytes[stray] == rig->image[stray])
            stray++;
        trial_fail(trial, rig, "byte %" PRIu64 " of %s is no output's, yet was written", stray,
                   place_names[place]);
    }
    test_passed();
}
