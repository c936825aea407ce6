#include "daemon/engine/gpu/program.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/error.h"

/* Marks are only compared bit for bit, so types that move alike can share a kernel. */
static uint32_t first_type_like(uint32_t type)
{
    const struct type_info *wanted = type_info(type);
    uint32_t like = 1;
    while (type_info(like)->size != wanted->size || type_info(like)->alignment != wanted->alignment)
        like++;
    return like;
}

bool step_needs_kernel(const struct step *step, enum family family, struct kernel_spec *spec)
{
    enum cut cut = step->segments.cut;
    *spec = (struct kernel_spec){.op = step->op, .types = step->types, .family = family};
    if (step->kind == STEP_BYTES || family == FAMILY_BATCH)
        return false;
    if (family == FAMILY_OFFSETS) /* which also writes the totals of lines of no length */
        return cut == CUT_BY_OFFSETS || (cut == CUT_BY_PERIOD && step->count == 0 && step->totals.buffer);

    spec->skip_nan = step->skip_nan;
    spec->is_monotonic = step_is_monotonic(step);
    spec->writes_scan = step->out.buffer || spec->is_monotonic;
    if (family == FAMILY_COLUMNS)
        return step->width;
    spec->cut = cut;
    spec->has_init = cut != CUT_NONE && step->has_init;
    spec->mark_type = cut == CUT_BY_MARKS ? first_type_like(step->segments.mark_type) : 0;
    spec->writes_scan |= cut != CUT_NONE;
    return !step->width && (step->count > 0 || cut == CUT_NONE);
}

static const char *purpose_of(const struct kernel_spec *spec)
{
    static const char *const cuts[] = {[CUT_BY_PERIOD] = "fold by length",
                                       [CUT_BY_OFFSETS] = "fold by offsets",
                                       [CUT_BY_MARKS] = "fold by heads or keys"};
    if (spec->family == FAMILY_OFFSETS)
        return "check of offsets";
    if (spec->family == FAMILY_BATCH)
        return "batch";
    if (spec->family == FAMILY_COLUMNS)
        return spec->writes_scan ? "column scan" : "column reduce";
    return spec->cut != CUT_NONE ? cuts[spec->cut] : spec->writes_scan ? "scan" : "reduce";
}

static void write_builtin(FILE *text, const struct kernel_spec *spec, struct program *program)
{
    const struct type_info *in = type_info(spec->types.in), *acc = type_info(spec->types.acc),
                           *out = type_info(spec->types.out);
    snprintf(program->title, sizeof program->title, "%s %s of %s in %s to %s%s", spec->op->name,
             purpose_of(spec), in->name, acc->name, out->name, spec->skip_nan ? ", skipping NaN" : "");
    fprintf(text,
            "#define FOLD %s\n"
            "#define IN %s\n"
            "#define ACC %s\n"
            "#define OUT %s\n"
            "#define SKIP_NAN %d\n"
            "#define IS_ARITHMETIC %d\n"
            "#define OF_TRUTH %d\n"
            "#define SATURATES %d\n"
            "#include \"builtin.h\"\n",
            spec->op->fold_token, in->token, acc->token, out->token, spec->skip_nan,
            !!(spec->op->rules & OP_WIDENS), !!(spec->op->rules & OP_OF_TRUTH),
            op_saturates(spec->op, spec->types.in, spec->types.acc));
}

static void write_users(FILE *text, const struct kernel_spec *spec, struct program *program)
{
    const struct user_op *op = spec->op->user;
    snprintf(program->title, sizeof program->title, "a user's %s of %u bytes in %u to %u", purpose_of(spec),
             op->in.size, op->acc.size, op->out.size);
    fputs(op->text, text);
}

int program_write(const struct kernel_spec *spec, struct program *program, scand_error *err)
{
    static const char *const families[FAMILY_LIMIT] = {"line", "offsets", "columns", "batch"};
    const struct user_op *user = spec->op->user;
    size_t size;
    *program = (struct program){.kernel = families[spec->family]};
    FILE *text = open_memstream(&program->text, &size);
    if (text) {
        fprintf(text,
                "#define POSITIONS %d\n"
                "#define HAS_IDENTITY %d\n"
                "#define WRITES_SCAN %d\n"
                "#define IS_MONOTONIC %d\n"
                "#define IS_CUT %d\n"
                "#define HAS_INIT %d\n"
                "#define BY_OFFSETS %d\n"
                "#define BY_MARKS %d\n"
                "#define MARK %s\n"
                "#include \"simt.h\"\n",
                !!(spec->op->rules & OP_POSITIONS), !user || user->has_identity, spec->writes_scan,
                spec->is_monotonic, spec->cut != CUT_NONE, spec->has_init, spec->cut == CUT_BY_OFFSETS,
                spec->cut == CUT_BY_MARKS, spec->mark_type ? type_info(spec->mark_type)->token : "void");
        (user ? write_users : write_builtin)(text, spec, program);
        fprintf(text, "#include \"%s.cu\"\n", program->kernel);
    }
    if (text && !(ferror(text) | fclose(text)))
        return 0;
    free(program->text);
    program->text = NULL;
    return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a kernel's source");
}
