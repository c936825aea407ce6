/* Runs operator files as the C compiler reads them. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/support/command.h"
#include "tests/support/random_operator.h"
#include "tests/support/test.h"

/* ---- Values ---- */

void random_scalar(uint32_t type, void *value)
{
    static const double edges[] = {0,      -0.0,    0.5,    -1.5,   2.5,   127.5, -129,     256,       65536,
                                   0x1p31, -0x1p31, 0x1p32, 0x1p63, 1e300, 1e-40, INFINITY, -INFINITY, NAN};
    size_t size = scand_type_size(type);
    uint64_t style = test_random_below(4), small = test_random_below(7) - 3;
    uint64_t top = (uint64_t)1 << (8 * size - 1);
    uint64_t bits = style == 0 ? small : style == 1 ? top - test_random_below(2) : test_random();
    double number = style == 0   ? (double)(int64_t)small
                    : style == 1 ? edges[test_random_below(COUNT_OF(edges))]
                                 : ldexp((double)(int64_t)bits, (int)test_random_below(16) - 68);
    if (type == SCAND_BOOL)
        bits = test_random_below(2);
    memcpy(value,
           type == SCAND_F32   ? &(float){(float)number}
           : type == SCAND_F64 ? &number
                               : (void *)&bits,
           size);
}

static bool is_nan(uint32_t type, const void *value)
{
    union {
        float f32;
        double f64;
    } number = {.f64 = 0};
    memcpy(&number, value, scand_type_size(type));
    return (type == SCAND_F32 && isnan(number.f32)) || (type == SCAND_F64 && isnan(number.f64));
}

bool scalars_agree(uint32_t type, const void *a, const void *b)
{
    return memcmp(a, b, scand_type_size(type)) == 0 || (is_nan(type, a) && is_nan(type, b));
}

/* ---- Compiling ---- */

static const char prologue[] =
    "#include <stdint.h>\n#include <string.h>\n"
    "#define WRAP(name, Result, First, Second, call) static void name(void *r, const void *x, const void *y) "
    "{"
    " First a; Second b; if (x) memcpy(&a, x, sizeof a); if (y) memcpy(&b, y, sizeof b);"
    " Result result = call; memcpy(r, &result, sizeof result); }\n"
    "struct compiled { void (*functions[4])(void *, const void *, const void *); size_t sizes[6]; };\n";

/* The names that must differ from file to file. */
static const char *const fixed_names[] = {"in_t", "acc_t", "out_t", "combine", "identity", "load", "store"};

static void write_file(FILE *out, const char *file, size_t number)
{
    for (size_t i = 0; i < COUNT_OF(fixed_names); i++)
        fprintf(out, "#undef %1$s\n#define %1$s %1$s%2$zu\n", fixed_names[i], number);
    const char *rest = file;
    for (const char *name; (name = strstr(rest, "do_")); rest = name + strlen("do_"))
        fprintf(out, "%.*sdo%zu_", (int)(name - rest), rest, number);
    fprintf(out, "%s\n", rest);

    const char *load = strstr(file, " load(");
    fprintf(out, "WRAP(run_combine%zu, acc_t, acc_t, acc_t, combine(a, b))\n", number);
    fprintf(out, "WRAP(run_identity%zu, acc_t, char, char, %s)\n", number,
            strstr(file, " identity(") ? "identity()" : "{0}");
    fprintf(out, "WRAP(run_load%zu, acc_t, in_t, int64_t, %s)\n", number,
            !load                              ? "a"
            : load[strcspn(load, ",)")] == ',' ? "load(a, b)"
                                               : "load(a)");
    fprintf(out, "WRAP(run_store%zu, out_t, acc_t, char, %s)\n", number,
            strstr(file, " store(") ? "store(a)" : "a");
}

static void write_table(FILE *out, size_t count)
{
    fprintf(out, "const struct compiled table[] = {\n");
    for (size_t i = 0; i < count; i++)
        fprintf(out,
                "{{run_combine%1$zu, run_identity%1$zu, run_load%1$zu, run_store%1$zu},"
                " {sizeof(in_t%1$zu), sizeof(acc_t%1$zu), sizeof(out_t%1$zu),"
                " _Alignof(in_t%1$zu), _Alignof(acc_t%1$zu), _Alignof(out_t%1$zu)}},\n",
                i);
    fprintf(out, "};\n");
}

const struct compiled_operator *compile_operators(char *const *files, size_t count, const char *flags)
{
    static unsigned libraries; /* dlopen knows a library by its path */
    char *text, line[1024];
    size_t size;
    FILE *out = open_memstream(&text, &size);
    REQUIRE(out);
    fputs(prologue, out);
    for (size_t i = 0; i < count; i++)
        write_file(out, files[i], i);
    write_table(out, count);
    REQUIRE(fclose(out) == 0);
    command_write_file("operators.c", text, size);
    free(text);

    snprintf(line, sizeof line, "gcc %s -I '%s' -pipe -shared -fPIC -o operators%u.so operators.c -lm",
             flags ? flags : "-w -fwrapv -ffp-contract=off", SOURCE_FOLDER, ++libraries);
    const struct command *compiler = command_run(line);
    if (!CHECK(compiler->status == 0, "%s: %.2000s", line, compiler->err))
        test_abandon();
    snprintf(line, sizeof line, "%s/operators%u.so", test_folder(), libraries);
    void *library = dlopen(line, RTLD_NOW);
    REQUIRE(library);
    return dlsym(library, "table");
}

char *read_source_file(const char *name)
{
    char path[1024], *text = NULL;
    size_t room;
    snprintf(path, sizeof path, "%s/%s", SOURCE_FOLDER, name);
    FILE *file = fopen(path, "re");
    REQUIRE(file);
    ssize_t size = getdelim(&text, &room, 0, file);
    fclose(file);
    REQUIRE(size > 0);
    return text;
}
