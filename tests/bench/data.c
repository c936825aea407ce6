/* Inputs are a hash of their position, so a check needs no copy of them, and all cores can share it. */
#include <inttypes.h>
#include <math.h>

#include "tests/bench/bench.h"

enum { FRACTION_BITS = 24 };

/* Element i as an integer: for floats, in units of the last fraction bit. */
static inline uint64_t input_at(uint32_t type, uint64_t i)
{
    uint64_t x = random_at(i);
    if (type == SCAND_F32 || type == SCAND_F64)
        return (x >> (64 - FRACTION_BITS)) + 1;
    return type == SCAND_U8 ? x >> 56 : x;
}

static inline double from_units(uint64_t units)
{
    return (double)(int64_t)units / (1 << FRACTION_BITS);
}

/* What a run of elements comes to. */
struct fold {
    uint64_t units; /* their sum or their greatest */
    double exponentials;
};

struct mistake {
    const char *array; /* NULL: there is none */
    uint64_t at;
};

/* One trip over a task's array, by all cores. */
struct pass {
    struct task task;
    struct lines lines;
    void *data;

    const int32_t *run_keys;
    double tolerance;
    struct fold totals[MAX_THREADS];
    struct mistake mistakes[MAX_THREADS]; /* each part's first */
};

struct line {
    uint64_t first, length;
};

static inline struct line line_at(const struct pass *pass, uint64_t j)
{
    const struct lines *lines = &pass->lines;
    if (lines->offsets)
        return (struct line){lines->offsets[j], lines->offsets[j + 1] - lines->offsets[j]};
    uint64_t column = j % lines->stride, first = (j - column) * lines->length + column;
    return (struct line){first, min_u64(lines->length, pass->task.count - first)};
}

/* Parts divide the elements. This divides the lines in the same proportion. */
static uint64_t line_for(const struct pass *pass, uint64_t element)
{
    return pass->lines.count * element / pass->task.count;
}

/* ---- Filling ---- */

static void fill_values(const struct part *part)
{
    const struct pass *pass = part->context;
    uint32_t type = pass->task.in_type;
    for (uint64_t i = part->begin; i < part->end; i++) {
        uint64_t x = input_at(type, i);
        if (type == SCAND_U8)
            ((uint8_t *)pass->data)[i] = (uint8_t)x;
        else if (type == SCAND_I32)
            ((uint32_t *)pass->data)[i] = (uint32_t)x;
        else if (type == SCAND_I64)
            ((uint64_t *)pass->data)[i] = x;
        else if (type == SCAND_F32)
            ((float *)pass->data)[i] = (float)from_units(x);
        else
            ((double *)pass->data)[i] = from_units(x);
    }
}

void task_fill_values(const struct task *task, void *in)
{
    in_parts(core_count(), task->count, fill_values, &(struct pass){.task = *task, .data = in});
}

static void fill_marks(const struct part *part)
{
    const struct pass *pass = part->context;
    for (uint64_t j = line_for(pass, part->begin), end = line_for(pass, part->end); j < end; j++) {
        struct line line = line_at(pass, j);
        if (pass->task.cut == BY_OFFSETS)
            ((uint64_t *)pass->data)[j] = line.first;
        else
            for (uint64_t i = 0; i < line.length; i++)
                ((int32_t *)pass->data)[line.first + i] = (int32_t)j;
    }
}

void task_fill_marks(const struct task *task, void *in)
{
    struct pass pass = {*task, task_lines(task), .data = (uint8_t *)in + task_places(task).marks_at};
    if (task->cut)
        in_parts(core_count(), task->count, fill_marks, &pass);
    if (task->cut == BY_OFFSETS)
        ((uint64_t *)pass.data)[pass.lines.count] = task->count;
}

/* ---- Checking ---- */

static inline struct fold fold_at(const struct task *task, uint64_t i)
{
    uint64_t units = input_at(task->in_type, i);
    return (struct fold){units, task->operation == LOGSUMEXP ? exp(from_units(units)) : 0};
}

static inline struct fold join(const struct task *task, struct fold a, struct fold b)
{
    return (struct fold){task->operation == MAX ? max_u64(a.units, b.units) : a.units + b.units,
                         a.exponentials + b.exponentials};
}

static inline bool is_right(const struct pass *pass, uint64_t i, struct fold fold)
{
    if (pass->task.out_type == SCAND_I32)
        return ((const uint32_t *)pass->data)[i] == (uint32_t)fold.units;
    if (pass->task.out_type == SCAND_I64)
        return ((const uint64_t *)pass->data)[i] == fold.units;
    double exact = pass->task.operation == LOGSUMEXP ? log(fold.exponentials) : from_units(fold.units);
    if (pass->task.out_type == SCAND_F64)
        return ((const double *)pass->data)[i] == exact;
    return fabs(((const float *)pass->data)[i] - exact) <= exact * pass->tolerance;
}

static void note_mistake(const struct part *part, const char *array, uint64_t at)
{
    struct pass *pass = part->context;
    if (!pass->mistakes[part->number].array)
        pass->mistakes[part->number] = (struct mistake){array, at};
}

/* Folds the line's elements onto `fold`. With `checks`, each step must be in the output. */
static inline struct fold walk(const struct part *part, struct line line, struct fold fold, bool checks)
{
    const struct pass *pass = part->context;
    for (uint64_t i = line.first, left = line.length; left > 0; left--, i += pass->lines.stride) {
        fold = join(&pass->task, fold, fold_at(&pass->task, i));
        if (checks && !is_right(pass, i, fold))
            note_mistake(part, "output", i);
    }
    return fold;
}

static void total_piece(const struct part *part)
{
    struct pass *pass = part->context;
    struct line piece = {part->begin, part->end - part->begin};
    pass->totals[part->number] = walk(part, piece, (struct fold){0}, false);
}

static struct fold total_before(const struct pass *pass, unsigned part_number)
{
    struct fold fold = {0};
    for (unsigned i = 0; i < part_number; i++)
        fold = join(&pass->task, fold, pass->totals[i]);
    return fold;
}

/* A single line is shared in pieces, each of which starts from the totals of those before. */
static void check_piece(const struct part *part)
{
    const struct pass *pass = part->context;
    struct line piece = {part->begin, part->end - part->begin};
    if (pass->task.kind == SCAND_SCAN)
        walk(part, piece, total_before(pass, part->number), true);
    else if (!is_right(pass, 0, total_before(pass, MAX_THREADS)))
        note_mistake(part, "output", 0);
}

static void check_lines(const struct part *part)
{
    const struct pass *pass = part->context;
    bool is_scan = pass->task.kind == SCAND_SCAN;
    for (uint64_t j = line_for(pass, part->begin), end = line_for(pass, part->end); j < end; j++) {
        struct fold total = walk(part, line_at(pass, j), (struct fold){0}, is_scan);
        if (!is_scan && !is_right(pass, j, total))
            note_mistake(part, "output", j);
        if (pass->run_keys && pass->run_keys[j] != (int32_t)j)
            note_mistake(part, "run key", j);
    }
}

static struct mistake find_mistake(const struct task *task, const void *out, enum accuracy accuracy)
{
    /* An ulp is never less than 2^-24 of the value, and half of one never more. */
    struct pass pass = {*task, task_lines(task), (void *)out,
                        .tolerance = accuracy == ROUGHLY ? 1e-3 : 0x1p-24};
    if (task->operation != SUM)
        pass.tolerance = task->operation == MAX ? 0 : 0x1p-23;
    if (task_reduces_by_key(task))
        pass.run_keys = (const int32_t *)((const uint8_t *)out + task_places(task).run_keys_at);

    bool in_pieces = pass.lines.count == 1 && !pass.run_keys;
    if (in_pieces)
        in_parts(core_count(), task->count, total_piece, &pass);
    in_parts(core_count(), task->count, in_pieces ? check_piece : check_lines, &pass);
    for (unsigned i = 0; i < MAX_THREADS; i++)
        if (pass.mistakes[i].array)
            return pass.mistakes[i];
    return (struct mistake){0};
}

bool task_is_right(const struct task *task, const void *out, enum accuracy accuracy)
{
    return !find_mistake(task, out, accuracy).array;
}

void task_check(const struct task *task, const void *out, const char *who, enum accuracy accuracy)
{
    struct mistake mistake = find_mistake(task, out, accuracy);
    if (mistake.array)
        fault("%s is wrong at %s %" PRIu64 " of a %s of %" PRIu64 " %s", who, mistake.array, mistake.at,
              task_kind_name(task), task->count, scand_type_name(task->in_type));
}

void task_check_runs(const struct task *task, uint64_t runs, const char *who)
{
    if (task_reduces_by_key(task) && runs != task_lines(task).count)
        fault("%s counted %" PRIu64 " runs, not %" PRIu64, who, runs, task_lines(task).count);
}
