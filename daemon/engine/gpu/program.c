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
    spec->writes_scan = step->kind != STEP_SELECT;
    spec->cut = step->segments.cut;
    if (step->kind == STEP_SELECT && step->marks.buffer)
        spec->mark_type = first_type_like(step->segments.mark_type);
    if (step->kind == STEP_REPEAT && step->in.buffer && !step->in.fields) /* it is gathered in any case */
        spec->in_fields = 1;
}

static struct kernel_spec specify_groups(const struct step *step)
{
    return (struct kernel_spec){.op = step->op,
                                .types = step->types,
                                .family = FAMILY_GROUPS,
                                .mark_type = step->segments.mark_type,
                                .kind = (uint8_t)step->kind,
                                .record_size = (uint8_t)step->record_size,
                                .record_alignment = (uint8_t)step->record_alignment,
                                .lacks_input = !step->in.buffer,
                                .skip_nan = step->skip_nan};
}

/* Whether a scan is the quicker way to a reduce's totals. It beats the turns of kernels/segments_tile.h where
 * they have next to nothing to fold, and where uneven lengths leave most lanes idle over small elements. */
static bool scan_is_quicker(const struct step *step)
{
    const struct segments *segments = &step->segments;
    uint64_t size = step_in_size(step), length = step_mean_length(step);
    if (step->op->rules & OP_POSITIONS || step_out_size(step) > size || size > sizeof(u32))
        return false;
    if (segments->cut == CUT_BY_PERIOD)
        return segments->period <= (size < sizeof(u32) ? 9 : 3);
    if (segments->repeats)
        return length >= 2 && length * size <= 64;
    return length >= 8 && length <= 32;
}

static bool reduces_without_scan(const struct step *step)
{
    return step->segments.cut != CUT_BY_MARKS && !step->op->user && !(step->op->rules & OP_EXACT) &&
           !step->index_is_position && step->index_step == 1 && !step->segments.is_mirrored &&
           !scan_is_quicker(step);
}

bool step_scans(const struct step *step)
{
    return step->out.buffer || step_is_monotonic(step) ||
           (step->segments.cut != CUT_NONE && !reduces_without_scan(step));
}

bool step_needs_kernel(const struct step *step, enum family family, struct kernel_spec *spec)
{
    enum cut cut = step->segments.cut;
    if (step->kind == STEP_BYTES || family == FAMILY_BATCH ||
        (family == FAMILY_GROUPS) != (cut == CUT_BY_GROUPS))
        return false;
    if (family == FAMILY_GROUPS) {
        *spec = specify_groups(step);
        return true;
    }
    *spec = (struct kernel_spec){.op = step->op,
                                 .types = step->types,
                                 .family = family,
                                 .total_fields = (uint8_t)step->totals.field_count,
                                 .has_starts = step->starts.buffer,
                                 .has_lines = step->segments.repeats};
    if (family == FAMILY_OFFSETS && step->kind == STEP_REPEAT) /* with no totals to write, any will do */
        *spec = (struct kernel_spec){SCAND_SUM, {SCAND_I32, SCAND_I32, SCAND_I32}, .family = family};
    if (family == FAMILY_OFFSETS) /* which also writes the totals of lines of no length */
        return cut == CUT_BY_OFFSETS || (cut == CUT_BY_PERIOD && step->count == 0 && step->totals.buffer);

    spec->lacks_input = !step->in.buffer;
    spec->in_fields = (uint8_t)step->in.field_count;
    spec->out_fields = (uint8_t)step->out.field_count;
    if (step->kind != STEP_FOLD) {
        specify_move(step, spec);
        return family == FAMILY_LINE && (step->count > 0 || cut == CUT_NONE);
    }
    spec->skip_nan = step->skip_nan;
    spec->is_monotonic = step_is_monotonic(step);
    spec->writes_scan = step->out.buffer || spec->is_monotonic;
    spec->index_is_position = step->index_is_position;
    spec->is_reversed = step->op->rules & OP_POSITIONS && step->index_step < 0;
    spec->cut = cut;
    spec->has_init = cut != CUT_NONE && (step->has_init || step->starts.buffer);
    spec->mark_type = cut == CUT_BY_MARKS ? first_type_like(step->segments.mark_type) : 0;
    if (family == FAMILY_COLUMNS) {
        spec->lacks_totals = cut != CUT_NONE && !step->totals.buffer;
        return step->width;
    }
    spec->writes_scan = step_scans(step);
    return !step->width && (step->count > 0 || cut == CUT_NONE);
}

static const char *purpose_of(const struct kernel_spec *spec)
{
    static const char *const kinds[] = {
        [STEP_COPY] = "copy",   [STEP_SELECT] = "select", [STEP_REPEAT] = "repeat",
        [STEP_TALLY] = "tally", [STEP_SPLIT] = "split",   [STEP_MERGE] = "merge"};
    static const char *const cuts[] = {[CUT_BY_PERIOD] = "fold by length",
                                       [CUT_BY_OFFSETS] = "fold by offsets",
                                       [CUT_BY_MARKS] = "fold by heads or keys"};
    if (spec->family == FAMILY_OFFSETS)
        return "check of offsets";
    if (spec->family == FAMILY_BATCH)
        return "batch";
    if (spec->kind != STEP_FOLD)
        return kinds[spec->kind];
    if (spec->family == FAMILY_COLUMNS)
        return spec->writes_scan ? "column scan" : "column reduce";
    return spec->cut != CUT_NONE ? cuts[spec->cut] : spec->writes_scan ? "scan" : "reduce";
}

static bool is_narrow_integer(uint32_t type)
{
    return type_info(type)->class < TYPE_FLOAT && type_info(type)->size < sizeof(int32_t);
}

/* See kernels/partial.h. */
static void write_partial(FILE *text, const struct kernel_spec *spec)
{
    const struct type_info *in = type_info(spec->types.in), *acc = type_info(spec->types.acc);
    const scand_op *op = spec->op;
    if (spec->skip_nan || spec->lacks_input || spec->index_is_position || spec->is_monotonic)
        return;
    bool is_mean = op->fold == FOLD_mean && (spec->types.acc == SCAND_F64 || spec->types.acc == SCAND_C128);
    bool is_integer_sum = op->fold == FOLD_sum && acc->class < TYPE_FLOAT && spec->types.acc != SCAND_BOOL;
    bool is_small = op->rules & OP_OF_TRUTH || is_narrow_integer(spec->types.in);
    fprintf(text, "#define PARTIAL_MEAN %d\n#define PARTIAL_INTEGER %d\n", is_mean,
            is_small && (is_mean || is_integer_sum));
    fprintf(text, "#define ADDS_EXPONENTIALS %d\n",
            op->fold == FOLD_logsumexp && in->class == TYPE_FLOAT && in->size <= acc->size &&
                acc->size > sizeof(uint16_t));
    if ((op->fold != FOLD_argmin && op->fold != FOLD_argmax) || in != acc)
        return;
    const char *compared = in->size == sizeof(uint64_t) || spec->types.in == SCAND_U32 ? in->token
                           : in->class == TYPE_FLOAT                                   ? "f32"
                                                                                       : "i32";
    fprintf(text, "#define PARTIAL_POSITION 1\n#define COMPARED %s\n#define SEEKS_MAX %d\n", compared,
            op->fold == FOLD_argmax);
    fprintf(text, "#define IS_REVERSED %d\n#define PARTIAL_KEYS %d\n", spec->is_reversed,
            is_small && !spec->writes_scan);
}

/* See kernels/builtin.h. Truths are added by or, so as not to wrap. */
static void write_words(FILE *text, const struct kernel_spec *spec)
{
    struct job_types types = spec->types;
    enum fold fold = spec->op->fold;
    if (spec->family == FAMILY_GROUPS || spec->op->rules & OP_EXACT) /* which read their own */
        return;
    bool takes_truths = types.in == SCAND_BOOL || types.acc == SCAND_BOOL || spec->op->rules & OP_OF_TRUTH;
    fprintf(text, "#define WORD_INPUT %d\n", is_narrow_integer(types.in) && !takes_truths);
    bool is_word = is_narrow_integer(types.acc) && !(spec->op->rules & OP_POSITIONS);
    if (is_word)
        fprintf(text, "#define WORD_FOLD %s\n",
                types.acc == SCAND_BOOL && fold == FOLD_sum ? "bit_or" : spec->op->fold_token);
    if (is_word || fold == FOLD_min || fold == FOLD_max)
        fprintf(text, "#define LOADS_AS_IS %d\n#define STORES_AS_IS %d\n",
                types.in == types.acc && !takes_truths, types.acc == types.out);
}

static void write_builtin(FILE *text, const struct kernel_spec *spec, struct program *program)
{
    const struct type_info *in = type_info(spec->types.in), *acc = type_info(spec->types.acc),
                           *out = type_info(spec->types.out);
    snprintf(program->title, sizeof program->title, "%s %s of %s in %s to %s%s", spec->op->name,
             purpose_of(spec), in->name, acc->name, out->name, spec->skip_nan ? ", skipping NaN" : "");
    enum fold fold = spec->op->fold;
    if (spec->op->rules & OP_EXACT)
        fprintf(text, "#define IS_MEAN %d\n#define ROUNDS_AGAIN %d\n",
                fold == FOLD_exact_mean || fold == FOLD_exact_mean_odd,
                fold == FOLD_exact_sum_odd || fold == FOLD_exact_mean_odd);
    bool is_float_product = fold == FOLD_prod && acc->class >= TYPE_FLOAT;
    if (is_float_product)
        fprintf(text, "#define MANTISSA %s\n", acc->class == TYPE_COMPLEX ? "c128" : "f64");
    write_partial(text, spec);
    write_words(text, spec);
    fprintf(text,
            "#define FOLD %s\n"
            "#define IN %s\n"
            "#define ACC %s\n"
            "#define OUT %s\n"
            "#define SKIP_NAN %d\n"
            "#define IS_ARITHMETIC %d\n"
            "#define OF_TRUTH %d\n"
            "#define SATURATES %d\n"
            "#define ADDS %d\n"
            "#define IS_COSTLY %d\n"
            "#include \"builtin.h\"\n",
            spec->op->fold_token, in->token, acc->token, out->token, spec->skip_nan,
            !!(spec->op->rules & OP_WIDENS), !!(spec->op->rules & OP_OF_TRUTH),
            op_saturates(spec->op, spec->types.in, spec->types.acc),
            spec->op->fold == FOLD_sum && spec->types.acc != SCAND_BOOL,
            fold == FOLD_logsumexp || is_float_product);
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
    if (op->acc.leaf_count > 16)
        fputs("#define HAS_MANY_FIELDS\n", text);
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
            "#define MERGES %d\n"
            "#define RECORD_SIZE %d\n"
            "#define WORD %s\n"
            "#define HAS_INPUT %d\n"
            "#define IN_FIELDS %d\n"
            "#define OUT_FIELDS %d\n"
            "#define TOTAL_FIELDS %d\n"
            "#define FIELD_SIZES %u\n",
            spec->kind == STEP_FOLD, spec->kind == STEP_SELECT, spec->kind == STEP_SELECT && spec->mark_type,
            spec->kind == STEP_REPEAT, spec->kind == STEP_MERGE, spec->record_size,
            words[__builtin_ctz(spec->record_alignment | VECTOR_BYTES)], !spec->lacks_input, spec->in_fields,
            spec->out_fields, spec->total_fields, field_sizes(spec->op->user));
}

/* Also that of its source file. */
static const char *kernel_name(const struct kernel_spec *spec)
{
    static const char *const families[] = {"line", "offsets", "columns", "batch"};
    return spec->family != FAMILY_GROUPS ? families[spec->family]
           : spec->kind == STEP_MERGE    ? "split"
                                         : purpose_of(spec);
}

int program_write(const struct kernel_spec *spec, struct program *program, scand_error *err)
{
    const struct user_op *user = spec->op->user;
    size_t size;
    *program = (struct program){.kernel = kernel_name(spec)};
    FILE *text = open_memstream(&program->text, &size);
    if (text) {
        write_sources_and_sinks(text, spec);
        fprintf(text,
                "#define POSITIONS %d\n"
                "#define HAS_IDENTITY %d\n"
                "#define WRITES_SCAN %d\n"
                "#define IS_MONOTONIC %d\n"
                "#define IS_EXACT %d\n"
                "#define IS_CUT %d\n"
                "#define HAS_INIT %d\n"
                "#define HAS_STARTS %d\n"
                "#define HAS_LINES %d\n"
                "#define HAS_TOTALS %d\n"
                "#define INDEX_IS_POSITION %d\n"
                "#define BY_OFFSETS %d\n"
                "#define BY_MARKS %d\n"
                "#define MARK %s\n"
                "#include \"simt.h\"\n",
                !!(spec->op->rules & OP_POSITIONS), !user || user->has_identity, spec->writes_scan,
                spec->is_monotonic, !!(spec->op->rules & OP_EXACT), spec->cut != CUT_NONE, spec->has_init,
                spec->has_starts, spec->has_lines, !spec->lacks_totals, spec->index_is_position,
                spec->cut == CUT_BY_OFFSETS, spec->cut == CUT_BY_MARKS && spec->family != FAMILY_COLUMNS,
                spec->mark_type ? type_info(spec->mark_type)->token : "u8");
        (user                                                  ? write_users
         : spec->kind == STEP_FOLD || spec->kind == STEP_TALLY ? write_builtin
                                                               : write_plain)(text, spec, program);
        fprintf(text, "#include \"%s.cu\"\n", program->kernel);
    }
    if (text && !(ferror(text) | fclose(text)))
        return 0;
    free(program->text);
    program->text = NULL;
    return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a kernel's source");
}
