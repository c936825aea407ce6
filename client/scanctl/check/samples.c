/* Random input elements to try an operator on. */
#include <float.h>

#include "client/scanctl/array/number.h"
#include "client/scanctl/check/laws.h"

static int between(struct trace *trace, int least, int most)
{
    return least + (int)(trace_random(trace) % (uint64_t)(most - least + 1));
}

/* Whether the routine compares one of its inputs with itself, as isnan does. The input is `leaf` of either
 * parameter, if they have `leaf_count` each. */
static bool asks_for_nan(const struct routine *routine, uint32_t leaf, uint32_t leaf_count)
{
    for (const struct instruction *step = routine->instructions;
         step < routine->instructions + routine->length; step++) {
        const struct instruction *operand = &routine->instructions[step->operands[0]];
        if ((step->operation == DO_eq || step->operation == DO_ne) &&
            step->operands[0] == step->operands[1] && operand->operation == DO_input &&
            operand->immediate.u32 % leaf_count == leaf)
            return true;
    }
    return false;
}

/* Whether load tests the leaf for NaN, or passes it to a combine that does. */
static bool expects_nan(const struct user_op *op, uint32_t leaf)
{
    const struct routine *load = &op->routines[USER_LOAD];
    for (uint32_t i = 0; i < load->result_count; i++) {
        const struct instruction *result = &load->instructions[load->results[i]];
        if (result->operation == DO_input && result->immediate.u32 == leaf &&
            asks_for_nan(&op->routines[USER_COMBINE], i, op->acc.leaf_count))
            return true;
    }
    return asks_for_nan(load, leaf, op->in.leaf_count);
}

/* One of the operator's finite constants, picked at random, or 0. */
static long double some_constant(struct trace *trace)
{
    const struct routine *routine = &trace->op->routines[between(trace, 0, 1) ? USER_LOAD : USER_COMBINE];
    for (uint64_t i = 0, start = trace_random(trace) >> 1; i < routine->length; i++) {
        const struct instruction *step = &routine->instructions[(start + i) % routine->length];
        if (step->operation == DO_constant && isfinite(number_value(step->result_type, &step->immediate)))
            return number_value(step->result_type, &step->immediate);
    }
    return 0;
}

struct type_range {
    long double least, most;
};

static struct type_range range_of(uint32_t type)
{
    const struct type_info *info = type_info(type);
    if (info->class == TYPE_FLOAT)
        return type == SCAND_F32 ? (struct type_range){-FLT_MAX, FLT_MAX}
                                 : (struct type_range){-DBL_MAX, DBL_MAX};
    long double count = type == SCAND_BOOL ? 2 : ldexpl(1, 8 * (int)info->size);
    return info->class == TYPE_SIGNED ? (struct type_range){-count / 2, count / 2 - 1}
                                      : (struct type_range){0, count - 1};
}

/* Of either sign, and below 2^most. */
static long double any_magnitude(struct trace *trace, int least, int most)
{
    return ldexpl((long double)(int64_t)trace_random(trace), between(trace, least, most) - 63);
}

/* `scale` is the same throughout one trial. */
static long double draw(struct trace *trace, enum sample_style style, uint32_t type, int scale)
{
    struct type_range range = range_of(type);
    bool is_float = type_info(type)->class == TYPE_FLOAT;
    int top = ilogbl(range.most) + 1;
    if (style == SAMPLES_TIED || type == SCAND_BOOL)
        return between(trace, 0, type == SCAND_BOOL ? 1 : 2);
    if (style == SAMPLES_FRACTION && is_float)
        return ldexpl(between(trace, -9, 9), -scale);
    if (style <= SAMPLES_FRACTION || between(trace, 0, 3) == 0)
        return between(trace, range.least < 0 ? -9 : 0, 9);
    if (style == SAMPLES_NAMED)
        return some_constant(trace) + between(trace, -2, 2) / 2; /* NOLINT(bugprone-integer-division) */
    if (style == SAMPLES_EXTREME && between(trace, 0, 1))
        return between(trace, 0, 1) ? range.least : range.most;
    int precision = type == SCAND_F32 ? FLT_MANT_DIG : DBL_MANT_DIG;
    long double x = !is_float                ? any_magnitude(trace, 4, top)
                    : style == SAMPLES_LARGE ? any_magnitude(trace, -8, precision * 2 / 3)
                                             : any_magnitude(trace, -top, top);
    return range.least < 0 ? x : fabsl(x);
}

static union scalar scalar_of(long double x, uint32_t type)
{
    struct type_range range = range_of(type);
    union scalar scalar = {0};
    x = x < range.least ? range.least : x > range.most ? range.most : x;
    if (type_info(type)->class == TYPE_FLOAT)
        type_convert(SCAND_F64, &(double){(double)x}, type, &scalar);
    else
        type_convert(SCAND_U64, &(uint64_t){x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x}, promoted_type(type),
                     &scalar);
    return scalar;
}

void samples_draw(struct trace *trace, enum sample_style style, struct traced_record *inputs, uint32_t count)
{
    const struct user_type *in = &trace->op->in;
    long double tolerance = fabsl(some_constant(trace)); /* the constant may be a tolerance */
    int scale = tolerance > 0 && tolerance < 1 ? 2 - ilogbl(tolerance) : between(trace, 1, 48);
    for (uint32_t leaf = 0; leaf < in->leaf_count; leaf++) {
        uint32_t type = in->leaves[leaf].type;
        bool has_nans =
            type_info(type)->class == TYPE_FLOAT && between(trace, 0, 1) && expects_nan(trace->op, leaf);
        for (uint32_t i = 0; i < count; i++) {
            long double x = has_nans && between(trace, 0, 2) == 0 ? NAN : draw(trace, style, type, scale);
            inputs[i].leaves[leaf] = (struct traced){.scalar = scalar_of(x, type)};
        }
    }
}
