/* Says all about a trial that failed. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "tests/e2e/property.h"

enum { SHOWN = 12 };

const char *const role_names[] = {"in", "out", "marks", "totals", "run_keys", "inits", "carries"};
const char *const place_names[] = {"host buffer A", "host buffer B", "the device buffer", "ordinary memory"};

static void print_numbers(const char *label, const uint64_t *numbers, uint64_t count)
{
    printf("%s", label);
    for (uint64_t i = 0; i < count && i < SHOWN; i++)
        printf(" %" PRId64, (int64_t)numbers[i]);
    printf(count > SHOWN ? " ...\n" : "\n");
}

static void print_job(const struct trial *trial)
{
    const struct reference_job *job = &trial->job;
    printf("%s%s%s%s %s of %s, in %s%s, into %s%s\n", trial->flags & SCAND_EXCLUSIVE ? "exclusive " : "",
           trial->flags & SCAND_REVERSE ? "reverse " : "", job->skip_nan ? "skip-nan " : "",
           reference_op_names[job->op],
           trial->kind == SCAND_SCAN    ? "scan"
           : trial->kind == SCAND_GROUP ? "group job"
                                        : "reduce",
           value_types[job->in].name, value_types[job->acc].name, trial->mix.job.acc ? "" : " (default)",
           value_types[job->out].name, trial->mix.job.out ? "" : " (default)");
    if (trial->has_init)
        printf("  init %s %s%s\n", value_types[trial->init_type].name,
               value_text(value_read(trial->init, trial->init_type)).text,
               trial->names_init_type ? "" : " (default type)");
    if (trial->first_index)
        printf("  first index %" PRIu64 "\n", trial->first_index);
}

void trial_print_shape(const struct trial *trial)
{
    printf("  axis %u", trial->axis);
    print_numbers(" of extents", trial->extents, trial->rank);
    if (trial->cut == CUT_LENGTH)
        printf("  segments of length %" PRIu64 "\n", trial->segment_length);
    if (trial->cut == CUT_GROUPS) {
        static const char *const laws[] = {"uniform", "skewed", "all in one", "sorted", "few"};
        printf("  %" PRIu64 " groups, %s:", trial->segments, laws[trial->key_law]);
        for (uint64_t i = 0; i < trial->length && i < SHOWN; i++)
            printf(" %u", trial->keys[i]);
        printf(trial->length > SHOWN ? " ...\n" : "\n");
    } else if (trial->bounds) {
        printf("  %" PRIu64 " segments by %s", trial->segments,
               trial->cut == CUT_OFFSETS ? "offsets"
               : trial->cut == CUT_HEADS ? "heads"
                                         : "keys");
        print_numbers(", drawn at", trial->bounds, trial->segments + 1);
    }
    if (trial->joint != JOINT_NONE)
        print_numbers(trial->joint == JOINT_CHAINED ? "  chained pieces that meet at"
                                                    : "  gathered pieces that meet at",
                      trial->seams, trial->pieces + 1);
}

void view_print(const struct trial *trial, const struct view *view, const char *name)
{
    printf("  %-8s %" PRIu64 " %s of %u bytes in %s at %" PRIu64, name, view->length,
           view->type ? value_types[view->type].name : "records", view->size, place_names[view->place],
           view->offset);
    print_numbers(view->omits_strides ? ", default strides" : ", strides", (const uint64_t *)view->strides,
                  view->is_flat ? 1 : trial->rank);
}

static void print_data(const struct trial *trial, const struct rig *rig)
{
    static const char *const data[] = {"bits",        "ties",          "ramp",        "sparse",   "odd",
                                       "exact terms", "exact factors", "far factors", "rounding", "plateaus"};
    struct line line = trial_line(trial, IN, 0);
    printf("  data (%s):", data[trial->data]);
    for (uint64_t i = 0; trial->lines > 0 && i < trial->length && i < SHOWN; i++)
        printf(" %s", value_text(value_read(rig->image + line_at(line, i), trial->job.in)).text);
    printf(trial->length > SHOWN ? " ...\n" : "\n");
}

void trial_fail(const struct trial *trial, const struct rig *rig, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    print_job(trial);
    trial_print_shape(trial);
    for (enum role role = 0; role < ROLE_LIMIT; role++)
        if (trial_has(trial, role))
            view_print(trial, &trial->views[role], role_names[role]);
    if (trial_has(trial, IN))
        print_data(trial, rig);
    test_failed(__FILE__, __LINE__, "%s", message);
    test_abandon();
}
