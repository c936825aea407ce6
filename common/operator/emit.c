/* Writes an operator as kernel source. It prints only our own tables and numbers, never a client's word. */
#include <stdio.h>
#include <stdlib.h>

#include "common/operator/parser.h"

/* Kernels call a function from dozens of unrolled places, so inlining a costly one takes NVRTC seconds. */
enum { MOST_INLINE_COST = 64, MOST_EXPANDED_COST = 1000 };

static const char *token(uint32_t type)
{
    return type_info(type)->token;
}

/* ---- Types. Each is a flat struct whose members, named by their offsets, cover its padding too. ---- */

struct emitted_piece {
    uint32_t type, size;
    bool is_padding;
};

/* The piece at `offset`, where `leaf` is the first leaf that does not start before it. */
static struct emitted_piece piece_at(const struct user_type *type, uint32_t leaf, uint32_t offset)
{
    uint32_t end = leaf < type->leaf_count ? type->leaves[leaf].offset : type->size;
    uint32_t scalar = offset == end ? type->leaves[leaf].type : padding_type(offset);
    return (struct emitted_piece){scalar, type_info(scalar)->size, offset != end};
}

static void emit_type(FILE *out, const struct user_type *type, const char *name)
{
    fprintf(out, "\ntypedef struct {\n");
    for (uint32_t offset = 0, leaf = 0; offset < type->size;) {
        struct emitted_piece piece = piece_at(type, leaf, offset);
        fprintf(out, "    %s %s%u;\n", token(piece.type), piece.is_padding ? "pad" : "at", offset);
        offset += piece.size;
        leaf += !piece.is_padding;
    }
    fprintf(out, "} %s;\n", name);
}

/* ---- Operations ---- */

static bool is_one_instruction(const struct instruction *instruction)
{
    enum operation operation = instruction->operation;
    if (type_info(instruction->type)->class != TYPE_FLOAT)
        return operation_infos[operation].cost == COST_CHEAP;
    return operation == DO_neg || operation == DO_add || operation == DO_sub || operation == DO_mul ||
           operation == DO_select || instruction->is_truth;
}

/* NVRTC's time grows with the square of the calls that it inlines into one function. So an operation is a
 * macro, whose operands are always variables, and a large operator calls all but the simplest. */
static void emit_definition(FILE *out, const struct instruction *instruction, bool is_large)
{
    const struct operation_info *info = &operation_infos[instruction->operation];
    const struct definition *definition = &operation_definitions[instruction->operation][instruction->type];
    const char *type = token(instruction->type);
    if (!is_large || is_one_instruction(instruction)) {
        fprintf(out, "#define do_%s_%s(%.*s) (%s)\n", info->name, type, (int)(3 * info->operand_count - 2),
                "a, b, c", definition->expression);
        return;
    }
    fprintf(out, "OUT_OF_LINE %s do_%s_%s(%s a", token(definition->result_type), info->name, type,
            token(definition->first_type));
    for (uint32_t i = 1; i < info->operand_count; i++)
        fprintf(out, ", %s %c", type, "abc"[i]);
    fprintf(out, ") { return %s; }\n", definition->expression);
}

static void emit_definitions(FILE *out, const struct user_op *op)
{
    bool is_defined[OPERATION_LIMIT][TYPE_LIMIT] = {0};
    bool is_large = false;
    for (int i = 0; i < USER_FUNCTIONS; i++)
        is_large |= op->routines[i].cost > MOST_EXPANDED_COST;
    fputc('\n', out);
    for (const struct routine *routine = op->routines; routine < op->routines + USER_FUNCTIONS; routine++) {
        for (uint32_t i = 0; i < routine->length; i++) {
            const struct instruction *instruction = &routine->instructions[i];
            bool *seen = &is_defined[instruction->operation][instruction->type];
            if (!*seen && operation_infos[instruction->operation].operand_count > 0)
                emit_definition(out, instruction, is_large);
            *seen = true;
        }
    }
}

/* ---- Functions ---- */

struct signature {
    const char *result_name, *head;
    const struct user_type *result, *parameter; /* the first is NULL for a plain bool */
    const char *first, *second;                 /* the parameters' names */
};

static void emit_input(FILE *out, const struct signature *signature, enum user_function function,
                       uint32_t number)
{
    uint32_t leaf_count = signature->parameter->leaf_count;
    if (function == USER_LOAD && number == leaf_count) {
        fprintf(out, "(i64)index");
        return;
    }
    const struct user_leaf *leaf = &signature->parameter->leaves[number % leaf_count];
    fprintf(out, "%s(%s.at%u)%s", promoted_type(leaf->type) != leaf->type ? "OPAQUE" : "",
            number < leaf_count ? signature->first : signature->second, leaf->offset,
            leaf->type == SCAND_BOOL ? " != 0" : "");
}

static void emit_constant(FILE *out, const struct instruction *constant)
{
    const struct type_info *type = type_info(constant->type);
    u64 bits = constant->immediate.u64;
    f64 number = type->size == 8 ? constant->immediate.f64 : constant->immediate.f32;
    if (type->class == TYPE_FLOAT && isfinite(number)) {
        int exponent; /* %a would write the locale's decimal mark */
        u64 digits = (u64)ldexp(frexp(fabs(number), &exponent), 53);
        fprintf(out, "(%s)%s0x%llxp%d", type->token, signbit(number) ? "-" : "", digits, exponent - 53);
    } else {
        fprintf(out, type->class == TYPE_FLOAT ? "%s_from_bits(0x%llx%s)" : "(%s)0x%llx%s", type->token, bits,
                type->size == 8 ? "ULL" : "U");
    }
}

static void emit_operation(FILE *out, const struct instruction *instruction)
{
    const struct operation_info *info = &operation_infos[instruction->operation];
    enum operation operation = instruction->operation;
    bool narrows =
        operation == DO_to_i8 || operation == DO_to_u8 || operation == DO_to_i16 || operation == DO_to_u16;
    fprintf(out, "%sdo_%s_%s(", narrows ? "OPAQUE(" : "", info->name, token(instruction->type));
    for (uint32_t i = 0; i < info->operand_count; i++)
        fprintf(out, i ? ", v%u" : "v%u", instruction->operands[i]);
    fputs(narrows ? "))" : ")", out);
}

static void emit_result(FILE *out, const struct signature *signature, const struct routine *routine)
{
    if (!signature->result) {
        fprintf(out, "    return v%u != 0;\n", routine->results[0]);
        return;
    }
    fprintf(out, "    %s result = {", signature->result_name);
    for (uint32_t offset = 0, leaf = 0; offset < signature->result->size;) {
        struct emitted_piece piece = piece_at(signature->result, leaf, offset);
        fputs(offset ? ", " : "", out);
        if (piece.is_padding)
            fputc('0', out);
        else
            fprintf(out, "(%s)v%u", token(piece.type), routine->results[leaf++]);
        offset += piece.size;
    }
    fprintf(out, "};\n    return result;\n");
}

static void emit_function(FILE *out, const struct user_op *op, enum user_function function)
{
    const struct signature signatures[USER_FUNCTIONS] = {
        [USER_COMBINE] = {"acc_t", "combine(acc_t earlier, acc_t later)", &op->acc, &op->acc, "earlier",
                          "later"},
        [USER_IDENTITY] = {"acc_t", "identity(void)", &op->acc, &op->acc, NULL, NULL},
        [USER_LOAD] = {"acc_t", "load(in_t x, u64 index)", &op->acc, &op->in, "x", "index"},
        [USER_STORE] = {"out_t", "store(acc_t acc)", &op->out, &op->acc, "acc", NULL},
        [USER_KEEP] = {"bool", "keep(in_t x)", NULL, &op->in, "x", NULL},
    };
    const struct signature *signature = &signatures[function];
    const struct routine *routine = &op->routines[function];
    fprintf(out, "\n%s %s %s\n{\n", routine->cost > MOST_INLINE_COST ? "OUT_OF_LINE" : "INLINE",
            signature->result_name, signature->head);
    if (signature->first)
        fprintf(out, "    (void)%s;\n", signature->first);
    if (signature->second)
        fprintf(out, "    (void)%s;\n", signature->second);
    for (uint32_t i = 0; i < routine->length; i++) {
        const struct instruction *instruction = &routine->instructions[i];
        fprintf(out, "    %s v%u = ", token(instruction->result_type), i);
        if (instruction->operation == DO_input)
            emit_input(out, signature, function, instruction->immediate.u32);
        else if (instruction->operation == DO_constant)
            emit_constant(out, instruction);
        else
            emit_operation(out, instruction);
        fputs(";\n", out);
    }
    emit_result(out, signature, routine);
    fputs("}\n", out);
}

char *user_op_emit(const struct user_op *op)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fprintf(out, "#include \"common/fold/elements.h\"\n");
    emit_type(out, &op->in, "in_t");
    emit_type(out, &op->acc, "acc_t");
    emit_type(out, &op->out, "out_t");
    emit_definitions(out, op);
    if (!op->has_combine) /* which sets the text apart from that of a file whose combine does the same */
        fputs("\n/* This combine only stands in. */", out);
    for (enum user_function function = 0; function < USER_FUNCTIONS; function++)
        if (function != USER_KEEP || op->has_keep)
            emit_function(out, op, function);
    bool has_failed = ferror(out);
    if (fclose(out) != 0 || has_failed) {
        free(text);
        return NULL;
    }
    return text;
}
