#include "daemon/engine/gpu/program.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/error.h"
#include "kernels/launch.h"

/* Marks are only compared bit for bit, so types that move alike can share a kernel. */
static uint32_t first_type_like(uint32_t type)
{
    const struct type_info *wanted = type_info(type);
    uint32_t like = 1;
    while (type_info(like)->size != wanted->size || type_info(like)->alignment != wanted->alignment)
        like++;
    return like;
}

static void specify_move(const struct step *step, struct kernel_spec *spec)
{
    spec->kind = (uint8_t)step->kind;
    spec->record_size = (uint8_t)step->record_size;
    spec->record_alignment = (uint8_t)step->record_alignment;
    spec->lacks_input = !step->in.buffer;
    spec->writes_scan = step->kind != STEP_SELECT;
    spec->cut = step->segments.cut;
    if (step->kind == STEP_SELECT && step->marks.buffer)
        spec->mark_type = first_type_like(step->segments.mark_type);
    if (step->kind == STEP_REPEAT && step->in.buffer && !step->in.fields) /* it is gathered in any case */
        spec->in_fields = 1;
}

bool step_needs_kernel(const struct step *step, enum family family, struct kernel_spec *spec)
{
    enum cut cut = step->segments.cut;
    if (step->kind == STEP_BYTES || family == FAMILY_BATCH)
        return false;
    *spec = (struct kernel_spec){.op = step->op,
                                 .types = step->types,
                                 .family = family,
                                 .total_fields = (uint8_t)step->totals.field_count};
    if (family == FAMILY_OFFSETS && step->kind == STEP_REPEAT) /* with no totals to write, any will do */
        *spec = (struct kernel_spec){SCAND_SUM, {SCAND_I32, SCAND_I32, SCAND_I32}, .family = family};
    if (family == FAMILY_OFFSETS) /* which also writes the totals of lines of no length */
        return cut == CUT_BY_OFFSETS || (cut == CUT_BY_PERIOD && step->count == 0 && step->totals.buffer);

    spec->in_fields = (uint8_t)step->in.field_count;
    spec->out_fields = (uint8_t)step->out.field_count;
    if (step->kind != STEP_FOLD) {
        specify_move(step, spec);
        return family == FAMILY_LINE && (step->count > 0 || cut == CUT_NONE);
    }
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
    if (spec->kind != STEP_FOLD)
        return spec->kind == STEP_COPY ? "copy" : spec->kind == STEP_SELECT ? "select" : "repeat";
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

static void write_plain(FILE *text, const struct kernel_spec *spec, struct program *program)
{
    const struct type_info *in = type_info(spec->types.in), *out = type_info(spec->types.out);
    if (spec->record_size) {
        snprintf(program->title, sizeof program->title, "%s of %u bytes, by %u", purpose_of(spec),
                 spec->record_size, spec->record_alignment);
    } else {
        snprintf(program->title, sizeof program->title, "%s of %s to %s", purpose_of(spec), in->name,
                 out->name);
        fprintf(text, "#define IN %s\n#define OUT %s\n", in->token, out->token);
    }
    fputs("#include \"plain.h\"\n", text);
}

static void write_users(FILE *text, const struct kernel_spec *spec, struct program *program)
{
    const struct user_op *op = spec->op->user;
    snprintf(program->title, sizeof program->title, "a user's %s of %u bytes in %u to %u", purpose_of(spec),
             op->in.size, op->acc.size, op->out.size);
    fputs("#define EACH_IN_FIELD(X)", text);
    for (uint32_t i = 0; spec->in_fields > 1 && i < spec->in_fields; i++)
        fprintf(text, " X(%u, %s)", op->in.leaves[i].offset, type_info(op->in.leaves[i].type)->token);
    fprintf(text, "\n%s", op->text);
}

/* Every size that a field of the operator's has is a bit. A kernel needs no code for others. */
static uint32_t field_sizes(const struct user_op *op)
{
    uint32_t sizes = 0;
    for (uint32_t i = 0; op && i < op->in.leaf_count; i++)
        sizes |= type_info(op->in.leaves[i].type)->size;
    for (uint32_t i = 0; op && i < op->out.leaf_count; i++)
        sizes |= type_info(op->out.leaves[i].type)->size;
    return sizes;
}

static void write_sources_and_sinks(FILE *text, const struct kernel_spec *spec)
{
    static const char *const words[] = {"u8", "u16", "u32", "u64", "vector_word"};
    fprintf(text,
            "#define FOLDS_ELEMENTS %d\n"
            "#define SELECTS %d\n"
            "#define BY_MASK %d\n"
            "#define REPEATS %d\n"
            "#define RECORD_SIZE %d\n"
            "#define WORD %s\n"
            "#define HAS_INPUT %d\n"
            "#define IN_FIELDS %d\n"
            "#define OUT_FIELDS %d\n"
            "#define TOTAL_FIELDS %d\n"
            "#define FIELD_SIZES %u\n",
            spec->kind == STEP_FOLD, spec->kind == STEP_SELECT, spec->kind == STEP_SELECT && spec->mark_type,
            spec->kind == STEP_REPEAT, spec->record_size,
            words[__builtin_ctz(spec->record_alignment | VECTOR_BYTES)], !spec->lacks_input, spec->in_fields,
            spec->out_fields, spec->total_fields, field_sizes(spec->op->user));
}

int program_write(const struct kernel_spec *spec, struct program *program, scand_error *err)
{
    static const char *const families[FAMILY_LIMIT] = {"line", "offsets", "columns", "batch"};
    const struct user_op *user = spec->op->user;
    size_t size;
    *program = (struct program){.kernel = families[spec->family]};
    FILE *text = open_memstream(&program->text, &size);
    if (text) {
        write_sources_and_sinks(text, spec);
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
        (user ? write_users : spec->kind == STEP_FOLD ? write_builtin : write_plain)(text, spec, program);
        fprintf(text, "#include \"%s.cu\"\n", program->kernel);
    }
    if (text && !(ferror(text) | fclose(text)))
        return 0;
    free(program->text);
    program->text = NULL;
    return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a kernel's source");
}
