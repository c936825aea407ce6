/* Writes random operator files. Expressions go without parentheses wherever any grouping is defined, so that
 * precedence is tried too. */
#include "tests/support/random_operator.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/util.h"
#include "tests/support/test.h"

#define ANY(array) ((array)[test_random_below(COUNT_OF(array))])
#define ONE_OF(...) ANY(((const char *const[]){__VA_ARGS__}))

enum { MAX_LEAVES = 16, STRUCTS = 3, HELPERS = 2, MAX_VARIABLES = 64 };

struct type {
    char name[24];
    bool is_float; /* of a scalar */
    unsigned leaf_count;
    struct {
        char path[40];
        const struct type *scalar;
    } leaves[MAX_LEAVES];
};

struct variable {
    char name[16];
    const struct type *type;
    bool is_const;
};

struct writer {
    FILE *out;
    struct type scalars[18], structs[STRUCTS];
    struct variable variables[MAX_VARIABLES];
    unsigned variable_count, names, helper_count;
    struct {
        const struct type *result, *parameters[2];
    } helpers[HELPERS];
    const struct type *result;
};

__attribute__((format(printf, 2, 3))) static void put(struct writer *w, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(w->out, format, arguments);
    va_end(arguments);
}

static unsigned below(unsigned limit)
{
    return (unsigned)test_random_below(limit);
}

/* ---- Types ---- */

static bool is_struct(const struct type *type)
{
    return type->leaves[0].scalar != type;
}

static void make_scalars(struct writer *w)
{
    static const char *const names[COUNT_OF(w->scalars)] = {
        "float",    "double",  "float",         "double",        "bool",     "char",
        "int8_t",   "uint8_t", "short",         "uint16_t",      "int",      "unsigned",
        "uint32_t", "long",    "long long int", "unsigned long", "uint64_t", "int32_t"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct type *type = &w->scalars[i];
        *type = (struct type){.is_float = i < 4, .leaf_count = 1, .leaves = {{.scalar = type}}};
        snprintf(type->name, sizeof type->name, "%s", names[i]);
    }
}

static const struct type *any_type(struct writer *w, unsigned structs)
{
    return structs && one_in(2) ? &w->structs[below(structs)] : &ANY(w->scalars);
}

static void add_leaves(struct type *whole, const char *path, const struct type *part)
{
    for (unsigned i = 0; i < part->leaf_count; i++, whole->leaf_count++) {
        char joined[sizeof whole->leaves->path];
        REQUIRE(snprintf(joined, sizeof joined, "%s%s", path, part->leaves[i].path) < (int)sizeof joined);
        memcpy(whole->leaves[whole->leaf_count].path, joined, sizeof joined);
        whole->leaves[whole->leaf_count].scalar = part->leaves[i].scalar;
    }
}

static void write_struct(struct writer *w, unsigned number)
{
    struct type *type = &w->structs[number];
    snprintf(type->name, sizeof type->name, "struct do_s%u", number);
    put(w, "%s {", type->name);
    for (unsigned member = 0, count = 1 + below(4); member < count; member++) {
        const struct type *part = any_type(w, number);
        unsigned length = one_in(4) ? 1 + below(3) : 0;
        if (type->leaf_count + part->leaf_count * (length ? length : 1) > MAX_LEAVES) {
            count += !type->leaf_count;
            continue;
        }
        put(w, length ? " %s m%u[%u];" : " %s m%u;", part->name, member, length);
        for (unsigned i = 0; i < (length ? length : 1); i++) {
            char path[32];
            snprintf(path, sizeof path, length ? ".m%u[%u]" : ".m%u", member, i);
            add_leaves(type, path, part);
        }
    }
    put(w, " };\n");
}

/* ---- Expressions ---- */

static void write_expression(struct writer *w, bool may_float, unsigned depth);
static void write_value(struct writer *w, const struct type *type, unsigned depth);

/* `format` has a @ for each integer expression, and a $ for each of any arithmetic type. */
static void write_pattern(struct writer *w, const char *format, unsigned depth)
{
    for (; *format; format++) {
        if (*format == '@' || *format == '$')
            write_expression(w, *format == '$', depth);
        else
            fputc(*format, w->out);
    }
}

static void write_call(struct writer *w, unsigned helper, unsigned depth)
{
    put(w, "do_f%u(", helper);
    write_value(w, w->helpers[helper].parameters[0], depth);
    put(w, ", ");
    write_value(w, w->helpers[helper].parameters[1], depth);
    put(w, ")");
}

static void write_constant(struct writer *w, bool may_float)
{
    if (may_float && one_in(2))
        put(w, "%s",
            ONE_OF("0.5", "1.25f", "3.", "1e-3", ".1F", "0x1.8p3", "1e30f", "FLT_EPSILON", "DBL_MAX"));
    else if (one_in(2))
        put(w, "%u%s", below(10), ONE_OF("", "", "", "u", "L", "ull"));
    else
        put(w, "%s",
            ONE_OF("0x7fffffff", "0x80000000", "2147483648", "0xffffffffffffffff", "0377", "'a'", "'\\xff'",
                   "INT_MIN", "UINT_MAX", "INT64_MIN", "UINT16_MAX", "true", "do_k1", "sizeof(short)"));
}

static void write_leaf(struct writer *w, bool may_float)
{
    for (int tries = 0; tries < 3 && w->variable_count && !one_in(6); tries++) {
        const struct variable *variable = &w->variables[below(w->variable_count)];
        unsigned leaf = below(variable->type->leaf_count);
        if (may_float || !variable->type->leaves[leaf].scalar->is_float) {
            put(w, "%s%s", variable->name, variable->type->leaves[leaf].path);
            return;
        }
    }
    write_constant(w, may_float);
}

static void write_operand(struct writer *w, bool may_float, unsigned depth)
{
    if (one_in(6))
        put(w, "%s ", may_float ? ONE_OF("-", "+", "!") : ONE_OF("-", "~", "!"));
    if (depth == 0 || one_in(2)) {
        write_leaf(w, may_float);
        return;
    }
    const struct type *cast = &ANY(w->scalars);
    unsigned helper = below(HELPERS), leaf = below(MAX_LEAVES);
    const struct type *result = helper < w->helper_count ? w->helpers[helper].result : NULL;
    if (one_in(4) && result && (may_float || !result->leaves[leaf % result->leaf_count].scalar->is_float)) {
        write_call(w, helper, depth - 1);
        put(w, "%s", result->leaves[leaf % result->leaf_count].path);
    } else if (one_in(3) && (may_float || !cast->is_float)) {
        put(w, "(%s)(", cast->name);
        write_value(w, cast, depth - 1);
        put(w, ")");
    } else if (may_float && one_in(3)) { /* adding 0 hides which zero fmin chose, as C leaves that open */
        write_pattern(w,
                      ONE_OF("fabs($)", "sqrt($)", "sqrtf($)", "floor($)", "ceilf($)", "trunc($)",
                             "roundf($)", "rint($)", "fma($, $, $)", "fmaf($, $, $)", "(fmin($, $) + 0.0)",
                             "(fmaxf($, $) + 0.0f)", "fmod($, $)", "ldexp($, (@) % 9)"),
                      depth - 1);
    } else if (may_float) {
        write_pattern(w, ONE_OF("($)", "($ ? $ : $)", "($, $)", "(($) / (1.5f * ($)))"), depth - 1);
    } else {
        write_pattern(w,
                      ONE_OF("(@)", "($ ? @ : @)", "($ < $)", "($ == $)", "(!!isnan(1.0 * ($)))",
                             "(!!isfinite(1.f * ($)))", "sizeof(+($))"),
                      depth - 1);
    }
}

/* No divisor is 1: gcc may move a minus sign onto it, and INT_MIN / -1 traps. */
static void write_expression(struct writer *w, bool may_float, unsigned depth)
{
    may_float = may_float && !one_in(3);
    write_operand(w, may_float, depth);
    for (unsigned count = below(3); count > 0; count--) {
        if (one_in(5)) {
            put(w, " %s ", ONE_OF("<", "<=", ">", ">=", "==", "!=", "&&", "||"));
        } else if (may_float || one_in(2)) {
            put(w, " %s ", ONE_OF("+", "-", "*"));
        } else if (depth == 0 || one_in(2)) {
            put(w, " %s ", ONE_OF("&", "|", "^"));
        } else { /* what follows a shift binds more loosely, so it cannot change the count */
            write_pattern(w,
                          ONE_OF(" / (((@) & 63) + 2) * ", " % ((@) << 2 | 2) + ", " / ((@) << 2 | 2) - ",
                                 " << ((@) & 31) ^ ", " >> ((@) & 31) | ", " >> ((@) & 7) & "),
                          0);
        }
        write_operand(w, may_float, depth);
    }
}

static void write_braces(struct writer *w, const struct type *type, unsigned depth)
{
    bool is_designated = one_in(2);
    put(w, "{");
    for (unsigned i = 0; i < type->leaf_count; i++) {
        if (i > 0 && one_in(12))
            break;
        if (is_designated && one_in(2)) {
            i += below(2) * below(type->leaf_count - i);
            put(w, "%s = ", type->leaves[i].path);
        }
        write_value(w, type->leaves[i].scalar, depth);
        put(w, ", ");
    }
    put(w, "}");
}

/* Something that converts to `type` with no float out of an integer's range. */
static void write_value(struct writer *w, const struct type *type, unsigned depth)
{
    if (!is_struct(type)) {
        bool takes_floats = type->is_float || strcmp(type->name, "bool") == 0;
        write_pattern(w, takes_floats ? "$" : w->result && one_in(6) ? "do_tame($)" : "@", depth);
        return;
    }
    if (depth > 0 && one_in(4)) {
        write_pattern(w, "$ ? ", depth - 1);
        write_value(w, type, depth - 1);
        put(w, " : ");
        write_value(w, type, depth - 1);
        return;
    }
    for (unsigned tries = 0; tries < 8 && w->variable_count; tries++) {
        const struct variable *variable = &w->variables[below(w->variable_count)];
        if (variable->type == type) {
            put(w, "%s", variable->name);
            return;
        }
    }
    put(w, "(%s)", type->name);
    write_braces(w, type, 0);
}

/* ---- Statements ---- */

static struct variable new_variable(struct writer *w, const struct type *type)
{
    struct variable variable = {.type = type, .is_const = one_in(6)};
    snprintf(variable.name, sizeof variable.name, "v%u", w->names++);
    put(w, "%s%s %s", variable.is_const ? "const " : "", type->name, variable.name);
    return variable;
}

static void write_declaration(struct writer *w)
{
    struct variable variable = new_variable(w, any_type(w, STRUCTS));
    if (variable.is_const || one_in(2)) {
        put(w, " = ");
        (is_struct(variable.type) && one_in(2) ? write_braces : write_value)(w, variable.type, 1);
    } else {
        write_pattern(w, ";\nif ($) ", 1);
        for (int arm = 0; arm < 2; arm++) {
            put(w, "%s%s = ", arm ? "; else " : "", variable.name);
            write_value(w, variable.type, 1);
        }
    }
    put(w, ";\n");
    if (w->variable_count < MAX_VARIABLES)
        w->variables[w->variable_count++] = variable;
}

/* An expression that changes one variable, if there is one to change. */
static void write_change(struct writer *w)
{
    const struct variable *variable = w->variable_count ? &w->variables[below(w->variable_count)] : NULL;
    if (!variable || variable->is_const) {
        put(w, "1");
        return;
    }
    unsigned leaf = below(variable->type->leaf_count);
    const struct type *scalar = variable->type->leaves[leaf].scalar;
    const char *path = variable->type->leaves[leaf].path;
    if (one_in(5)) {
        put(w, "%s = ", variable->name);
        write_value(w, variable->type, 1);
        put(w, ", %s%s", variable->name, path);
    } else if (one_in(5)) {
        put(w, one_in(2) ? "%s%s++" : "--%s%s", variable->name, path);
    } else {
        put(w, "%s%s ", variable->name, path);
        write_pattern(w,
                      scalar->is_float ? ONE_OF("= $", "+= $", "-= $", "*= $", "/= $")
                                       : ONE_OF("= @", "+= @", "-= @", "*= @", "&= @", "|= @", "^= @",
                                                "<<= (@) & 31", ">>= (@) & 31", "/= (@) << 2 | 2", "%= 7"),
                      2);
    }
}

static void write_return(struct writer *w)
{
    put(w, "return ");
    write_value(w, w->result, 2);
    put(w, ";\n");
}

static void write_block(struct writer *w, unsigned depth, bool returns);

static void write_statement(struct writer *w, unsigned depth)
{
    if (depth > 0 && one_in(3)) {
        write_pattern(w, "if ($) ", 1);
        write_block(w, depth - 1, one_in(3));
        if (one_in(2)) {
            put(w, "else ");
            write_block(w, depth - 1, one_in(4));
        }
    } else if (one_in(3)) {
        write_declaration(w);
    } else {
        for (const char *c = ONE_OF("#", "#", "#", "(#) && (#)", "(#) || (#)", "(#) ? (#) : (#)"); *c; c++)
            *c == '#' ? write_change(w) : put(w, "%c", *c);
        put(w, ";\n");
    }
}

static void write_block(struct writer *w, unsigned depth, bool returns)
{
    unsigned outer = w->variable_count;
    put(w, "{\n");
    for (unsigned count = below(2 + 2 * depth); count > 0; count--)
        write_statement(w, depth);
    if (returns)
        write_return(w);
    put(w, "}\n");
    w->variable_count = outer;
}

/* ---- Files ---- */

static void write_function(struct writer *w, const struct type *result, const char *name,
                           const struct type *first, const struct type *second)
{
    unsigned globals = w->variable_count;
    put(w, "\n%s%s %s(%s", ONE_OF("", "static ", "static inline "), result->name, name, first ? "" : "void");
    if (first)
        w->variables[w->variable_count++] = new_variable(w, first);
    if (second) {
        put(w, ", ");
        w->variables[w->variable_count++] = new_variable(w, second);
    }
    put(w, ")\n");
    w->result = result;
    write_block(w, first ? 1 + below(2) : 0, true);
    w->variable_count = globals;
}

static void write_globals(struct writer *w)
{
    put(w, "#include <float.h>\n#include <limits.h>\n#include <math.h>\n#include <stdbool.h>\n"
           "#include <stdint.h>\nenum { do_k0 = -7, do_k1 };\n");
    for (unsigned i = 0; i < STRUCTS; i++)
        write_struct(w, i);
    struct variable table = {"do_table", &w->structs[below(STRUCTS)], true};
    put(w, "static const %s %s = ", table.type->name, table.name);
    write_braces(w, table.type, 0);
    put(w, ";\nstatic double do_tame(double x) { return fabs(x) < 127 ? fabs(x) : 1; }\n");
    w->variables[w->variable_count++] = table;
}

char *random_operator(void)
{
    static struct writer writer;
    struct writer *w = &writer;
    char *text;
    size_t size;
    *w = (struct writer){.out = open_memstream(&text, &size)};
    REQUIRE(w->out);
    make_scalars(w);
    write_globals(w);
    for (; w->helper_count < HELPERS; w->helper_count++) {
        const struct type *result = any_type(w, STRUCTS), *first = any_type(w, STRUCTS),
                          *second = any_type(w, 0);
        write_function(w, result, w->helper_count ? "do_f1" : "do_f0", first, second);
        w->helpers[w->helper_count].result = result;
        w->helpers[w->helper_count].parameters[0] = first;
        w->helpers[w->helper_count].parameters[1] = second;
    }

    bool has_load = one_in(2), has_store = one_in(2);
    const struct type *acc = one_in(2) ? &w->structs[STRUCTS - 1] : any_type(w, STRUCTS);
    const struct type *in = has_load ? any_type(w, STRUCTS) : acc,
                      *out = has_store ? any_type(w, STRUCTS) : acc;
    struct type index = {"int64_t", .leaf_count = 1, .leaves = {{.scalar = &index}}};
    put(w, "typedef %s in_t;\ntypedef %s acc_t;\ntypedef %s out_t;\n", in->name, acc->name, out->name);
    write_function(w, acc, "combine", acc, acc);
    if (one_in(2))
        write_function(w, acc, "identity", NULL, NULL);
    if (has_load)
        write_function(w, acc, "load", in, one_in(2) ? &index : NULL);
    if (has_store)
        write_function(w, out, "store", acc, NULL);
    REQUIRE(fclose(w->out) == 0);
    *w = (struct writer){0};
    return text;
}
