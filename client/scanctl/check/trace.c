#include "client/scanctl/check/trace.h"

#include <fenv.h>
#include <stdlib.h>

#include "client/scanctl/array/number.h"
#include "common/util.h"

bool trace_open(struct trace *trace, const struct user_op *op)
{
    uint64_t longest = 1;
    for (int i = 0; i < USER_FUNCTIONS; i++)
        longest = max_u64(longest, op->routines[i].length);
    *trace = (struct trace){.op = op, .values = calloc(longest, sizeof *trace->values)};
    return trace->values;
}

void trace_close(struct trace *trace)
{
    free(trace->values);
}

/* SplitMix64. */
uint64_t trace_random(struct trace *trace)
{
    uint64_t x = trace->random += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static bool is_float(uint32_t type)
{
    return type == SCAND_F32 || type == SCAND_F64;
}

static bool is_finite(uint32_t type, union scalar x)
{
    return type == SCAND_F32 ? isfinite(x.f32) : type != SCAND_F64 || isfinite(x.f64);
}

static bool has_wrapped(const struct instruction *step, const struct traced *operands, union scalar result)
{
    enum operation operation = step->operation;
    bool converts = operation >= DO_to_i8 && operation <= DO_to_u64 && !is_float(step->type);
    if (!converts && operation != DO_neg && operation != DO_add && operation != DO_sub && operation != DO_mul)
        return false;
    long double a = number_value(step->type, &operands[0].scalar),
                b = number_value(step->type, &operands[1].scalar);
    long double exact = operation == DO_add   ? a + b
                        : operation == DO_sub ? a - b
                        : operation == DO_mul ? a * b
                        : operation == DO_neg ? -a
                                              : a;
    return exact != number_value(step->result_type, &result);
}

static void jitter(struct trace *trace, uint32_t type, union scalar *x)
{
    float direction = trace_random(trace) & 1 ? INFINITY : -INFINITY;
    if (type == SCAND_F32)
        x->f32 = nextafterf(x->f32, direction);
    else
        x->f64 = nextafter(x->f64, direction);
}

static struct traced apply(struct trace *trace, const struct instruction *step)
{
    struct traced operands[3] = {0}, result = {0};
    bool were_finite = true;
    for (uint32_t i = 0; i < operation_infos[step->operation].operand_count; i++) {
        operands[i] = trace->values[step->operands[i]];
        result.overflowed |= operands[i].overflowed;
        were_finite &= is_finite(step->type, operands[i].scalar);
    }
    if (step->operation == DO_select) { /* the other arm was computed too, and does not count */
        result = operands[operands[0].scalar.i32 ? 1 : 2];
        result.overflowed |= operands[0].overflowed;
        return result;
    }
    bool may_jitter = trace->jitters && is_float(step->result_type);
    if (may_jitter)
        feclearexcept(FE_INEXACT);
    result.scalar = operation_definitions[step->operation][step->type].apply(
        operands[0].scalar, operands[1].scalar, operands[2].scalar);
    /* The C library may round, as in the cosine of a tiny angle, without saying so. */
    bool is_approximate = operation_infos[step->operation].cost == COST_APPROXIMATE;
    if (may_jitter && (is_approximate || fetestexcept(FE_INEXACT)) &&
        is_finite(step->result_type, result.scalar))
        jitter(trace, step->result_type, &result.scalar);
    if (is_float(step->result_type))
        result.overflowed |= were_finite && !is_finite(step->result_type, result.scalar);
    else if (trace->notes_wrapping)
        result.overflowed |= has_wrapped(step, operands, result.scalar);
    return result;
}

void trace_run(struct trace *trace, enum user_function function, struct traced_record *result,
               const struct traced_record *first, const struct traced_record *second)
{
    const struct routine *routine = &trace->op->routines[function];
    uint32_t first_count = user_op_type(trace->op, user_parameter_role(function))->leaf_count;
    for (uint32_t i = 0; i < routine->length; i++) {
        const struct instruction *step = &routine->instructions[i];
        uint32_t leaf = step->immediate.u32;
        if (step->operation == DO_constant)
            trace->values[i] = (struct traced){.scalar = step->immediate};
        else if (step->operation == DO_input)
            trace->values[i] = leaf < first_count ? first->leaves[leaf] : second->leaves[leaf - first_count];
        else
            trace->values[i] = apply(trace, step);
    }
    for (uint32_t i = 0; i < routine->result_count; i++)
        result->leaves[i] = trace->values[routine->results[i]];
}
