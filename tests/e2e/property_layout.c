/* Draws where a trial's elements lie. Each array is a field in an array of records, often the only one. */
#include <string.h>

#include "common/util.h"
#include "tests/e2e/property.h"

enum { MARGIN = 256 };
#define NEVER ((uint64_t)1 << 50)

struct layout {
    struct trial *trial;
    uint64_t odds;                  /* one in so many chances to be irregular is taken */
    unsigned order[SCAND_MAX_RANK]; /* of the dimensions in most arrays, innermost first */
};

struct record {
    struct view *fields[3];
    unsigned field_count, size, alignment;
};

static uint64_t round_up(uint64_t n, uint64_t multiple)
{
    return divide_up(n, multiple) * multiple;
}

static uint64_t extent_of(const struct trial *trial, const struct view *view, unsigned dimension)
{
    return dimension == trial->axis ? view->length : trial->extents[dimension];
}

static void draw_order(const struct trial *trial, unsigned *order)
{
    enum { ROW_MAJOR, COLUMN_MAJOR, SHUFFLED };
    const unsigned rank = trial->rank;
    uint64_t style = trial->is_plain || one_in(2) ? ROW_MAJOR : one_in(2) ? COLUMN_MAJOR : SHUFFLED;
    for (unsigned i = 0; i < rank; i++)
        order[i] = style == COLUMN_MAJOR ? i : rank - 1 - i;
    for (unsigned i = 1; style == SHUFFLED && i < rank; i++) {
        unsigned j = (unsigned)test_random_below(i + 1), other = order[j];
        order[j] = order[i];
        order[i] = other;
    }
}

static bool is_packed(const struct trial *trial, const struct view *view)
{
    uint64_t stride = view->size;
    for (unsigned i = trial->rank; i-- > 0; stride *= extent_of(trial, view, i))
        if (view->strides[i] != (int64_t)stride)
            return false;
    return true;
}

static void record_add(struct record *record, struct view *field)
{
    field->offset = round_up(record->size, field->alignment);
    record->fields[record->field_count++] = field;
    record->size = (unsigned)field->offset + field->size;
    record->alignment = (unsigned)max_u64(record->alignment, field->alignment);
}

/* Puts the records after what the layout has so far, with a margin on either side. `may_repeat` has a bit for
 * each dimension whose stride may be 0. */
static void place_records(struct layout *layout, const struct record *record, unsigned may_repeat)
{
    struct trial *trial = layout->trial;
    unsigned order[SCAND_MAX_RANK];
    memcpy(order, layout->order, sizeof order);
    if (one_in(layout->odds))
        draw_order(trial, order);

    int64_t strides[SCAND_MAX_RANK] = {0};
    uint64_t first =
        (trial->size / MARGIN + 2) * MARGIN + (one_in(2) ? 0 : record->alignment * test_random_below(33));
    uint64_t start = first, span = round_up(record->size, record->alignment);
    uint64_t odds = one_in(2) ? layout->odds / 2 : 4 * layout->odds;
    for (unsigned i = 0; i < trial->rank; i++) {
        unsigned dimension = order[i];
        uint64_t extent = max_u64(1, extent_of(trial, record->fields[0], dimension));
        if (may_repeat >> dimension & 1 && one_in(4 * odds))
            continue;
        if (extent == 1 && one_in(odds)) { /* any stride will do */
            strides[dimension] = record->alignment * ((int64_t)test_random_below(200) - 100);
            continue;
        }
        if (one_in(odds))
            span += one_in(4) ? span : record->alignment * (1 + test_random_below(4));
        strides[dimension] = one_in(2 * odds) ? -(int64_t)span : (int64_t)span;
        first += strides[dimension] < 0 ? (extent - 1) * span : 0;
        span *= extent;
    }
    trial->size = start + span + MARGIN;

    for (unsigned i = 0; i < record->field_count; i++) {
        struct view *view = record->fields[i];
        view->offset += first;
        memcpy(view->strides, strides, sizeof strides);
        view->omits_strides = is_packed(trial, view) && !one_in(4);
    }
}

static void place_view(struct layout *layout, struct view *view, bool may_repeat)
{
    struct trial *trial = layout->trial, line = {.rank = 1, .size = trial->size};
    struct layout flat = {.trial = &line, .odds = layout->odds};
    struct record record = {0};
    record_add(&record, view);
    place_records(view->is_flat || view->is_shared ? &flat : layout, &record, may_repeat ? ~0U : 0);
    trial->size = max_u64(trial->size, line.size);
    if (view->is_shared) {
        int64_t stride = view->strides[0];
        view->strides[0] = 0;
        view->strides[trial->axis] = stride;
        view->omits_strides = false;
    }
}

static void place_alone(struct layout *layout, enum role role, bool may_repeat)
{
    if (trial_has(layout->trial, role))
        place_view(layout, &layout->trial->views[role], may_repeat);
}

static void place_on(struct view *view, const struct view *other)
{
    view->offset = other->offset;
    view->omits_strides = other->omits_strides;
    memcpy(view->strides, other->strides, sizeof other->strides);
}

/* The input, and the arrays of its shape, which may share its records or be the input itself. */
static void place_elements(struct layout *layout, bool in_place)
{
    struct trial *trial = layout->trial;
    struct view *in = &trial->views[IN], *out = &trial->views[OUT];
    struct view *marks = &trial->views[MARKS];
    bool holds_out = trial_has(trial, IN) && trial_has(trial, OUT) && !in_place && one_in(3 * layout->odds);
    bool holds_marks = trial_has_runs(trial) && !marks->is_shared && one_in(2 * layout->odds);

    struct record record = {.alignment = in_place ? out->alignment : 1};
    if (trial_has(trial, IN))
        record_add(&record, in);
    if (holds_out)
        record_add(&record, out);
    if (holds_marks)
        record_add(&record, marks);

    /* The exact data is spread thin so as to stay exact; one element all along a line would not be. */
    bool is_thin = trial->data >= DATA_EXACT_TERMS && trial->data <= DATA_FAR_FACTORS;
    if (record.field_count)
        place_records(layout, &record, in_place || holds_out ? 0 : ~((unsigned)is_thin << trial->axis));
    if (in_place)
        place_on(out, in);
    else if (!holds_out)
        place_alone(layout, OUT, false);
    if (!holds_marks)
        place_alone(layout, MARKS, trial_has_runs(trial) || marks->may_repeat);
}

static void place_totals(struct layout *layout)
{
    struct view *totals = &layout->trial->views[TOTALS], *inits = &layout->trial->views[INITS];
    place_alone(layout, TOTALS, false);
    place_alone(layout, RUN_KEYS, false);
    if (inits->size && inits->size == totals->size && inits->alignment <= totals->alignment &&
        inits->place == totals->place && one_in(2))
        place_on(inits, totals);
    else
        place_alone(layout, INITS, true);
}

static void place_carries(struct trial *trial)
{
    struct view *carries = &trial->views[CARRIES];
    carries->offset = round_up(trial->size, MARGIN) + 8 * test_random_below(4);
    carries->strides[0] = carries->size;
    carries->omits_strides = true;
    trial->size = carries->offset + carries->length * carries->size + MARGIN;
}

void trial_lay_out(struct trial *trial, uint64_t room)
{
    const struct view *in = &trial->views[IN], *out = &trial->views[OUT];
    bool in_place = in->size && in->size == out->size && in->place == out->place && one_in(2);
    struct layout layout = {.trial = trial, .odds = trial->is_plain ? NEVER : 2};
    draw_order(trial, layout.order);
    do {
        if (layout.odds > NEVER)
            REQUIRE(trial->size <= room);
        layout.odds *= 2;
        trial->size = 0;
        place_elements(&layout, in_place);
        place_totals(&layout);
        place_carries(trial);
    } while (trial->size > room);
}

bool trial_lay_out_views(struct trial *trial, struct view *const *views, size_t count, uint64_t room)
{
    struct layout layout = {.trial = trial, .odds = one_in(4) ? NEVER : 4};
    draw_order(trial, layout.order);
    for (;; layout.odds = layout.odds < 64 ? 4 * layout.odds : NEVER) {
        trial->size = 0;
        for (size_t i = 0; i < count; i++)
            place_view(&layout, views[i], views[i]->may_repeat);
        if (trial->size <= room || layout.odds == NEVER)
            return trial->size <= room;
    }
}

struct line trial_line(const struct trial *trial, enum role role, uint64_t number)
{
    return view_line(trial, &trial->views[role], number);
}

struct line view_line(const struct trial *trial, const struct view *view, uint64_t number)
{
    if (view->is_flat)
        return (struct line){view->offset, view->strides[0]};
    struct line line = {view->offset, view->strides[trial->axis]};
    for (unsigned i = trial->rank; number > 0 && i-- > 0;) {
        if (i == trial->axis)
            continue;
        line.offset += number % trial->extents[i] * (uint64_t)view->strides[i];
        number /= trial->extents[i];
    }
    return line;
}
