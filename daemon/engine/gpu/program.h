/* Which specialisation of a kernel a job needs, and the few lines of source that select it. */
#ifndef SCAND_GPU_PROGRAM_H
#define SCAND_GPU_PROGRAM_H

#include "daemon/engine/engine.h"

/* No step needs a batch kernel: it is a line kernel's twin, for when small jobs are many. */
enum family { FAMILY_LINE, FAMILY_OFFSETS, FAMILY_COLUMNS, FAMILY_BATCH, FAMILY_GROUPS, FAMILY_LIMIT };

/* What is compiled in. All else about a job is an argument, which keeps the pool small. */
struct kernel_spec {
    const scand_op *op;
    struct job_types types;
    enum family family;
    enum cut cut;
    uint32_t mark_type; /* of heads, keys or a mask: the first type of that size and alignment. Groups have
                           their own */
    uint8_t kind;       /* enum step_kind */
    uint8_t record_size, record_alignment;
    uint8_t in_fields, out_fields, total_fields; /* how many arrays each is gathered from, or scattered to */
    bool lacks_input;
    bool skip_nan, writes_scan, is_monotonic;
    bool has_starts, index_is_position;
    bool is_reversed;  /* only where positions are sought, since it decides each tie */
    bool has_lines;    /* whether offsets repeat, to cut several */
    bool lacks_totals; /* only where cut lines lie side by side, since each row must otherwise test for one */
    bool has_init;     /* only where lines are cut, since any element may then have to take it in */
};

/* Its bytes are its key, but for the padding at the end. */
enum { KERNEL_KEY_BYTES = sizeof(void *) + 6 * sizeof(uint32_t) + 6 * sizeof(uint8_t) + 10 * sizeof(bool) };
_Static_assert(offsetof(struct kernel_spec, has_init) == KERNEL_KEY_BYTES - 1, "a key has no padding");

struct program {
    const char *kernel; /* the name of its entry point */
    char title[128];    /* for the log */
    char *text;         /* from malloc, or NULL after a failure */
};

/* Whether the line kernel scans for a fold, as it does for some reduces. */
bool step_scans(const struct step *step);

/* Whether the step needs a kernel of that family, and which. */
bool step_needs_kernel(const struct step *step, enum family family, struct kernel_spec *spec);

/* No word of a client's goes into the text. */
int program_write(const struct kernel_spec *spec, struct program *program, scand_error *err);

#endif
