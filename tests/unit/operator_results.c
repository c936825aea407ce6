/* Operators compute what gcc makes of them, and what the manual says where C says nothing. */
#include <stdio.h>

#include "common/operator/operations.h"
#include "tests/unit/operator_rig.h"

#define HEADERS "#include <float.h>\n#include <limits.h>\n#include <math.h>\n#include <stdbool.h>\n"

static void free_all(char **texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(texts[i]);
}

TEST(random_files_agree_with_gcc)
{
    char *files[60];
    for (size_t i = 0; i < COUNT_OF(files); i++)
        files[i] = random_operator();
    rig_compare(files, files, COUNT_OF(files), "");
    free_all(files, COUNT_OF(files));
}

/* A file whose combine works on the first members, x and y, of its two arguments. */
static char *file_of(const char *x_type, const char *y_type, const char *expression)
{
    char *file = NULL;
    rig_append(&file,
               HEADERS
               "typedef struct { %s x; %s y; } in_t, acc_t, out_t;\n"
               "acc_t combine(acc_t a, acc_t b) { %s x = a.x, z = b.x; %s y = b.y; return (acc_t){%s}; }\n",
               x_type, y_type, x_type, y_type, expression);
    return file;
}

TEST(what_c_leaves_undefined_is_defined)
{
    static const struct {
        const char *name, *low, *high;
    } integers[] = {
        {"int32_t", "INT32_MIN", "INT32_MAX"},
        {"uint32_t", "0", "UINT32_MAX"},
        {"int64_t", "INT64_MIN", "INT64_MAX"},
        {"uint64_t", "0", "UINT64_MAX"},
        {"int8_t", "-128", "127"},
        {"uint8_t", "0", "255"},
        {"int16_t", "-32768", "32767"},
        {"uint16_t", "0", "65535"},
    };
    static const char *const meanings[][2] = {
        {"x / z, x % z", "z ? (__int128)x / z : 0, z ? (__int128)x % z : 0"},
        {"x << y, x >> y", "x << (uint64_t)y % (8 * sizeof +x), x >> (uint64_t)y % (8 * sizeof +x)"},
        {"x * z + x, -x - z", "x * z + x, -x - z"},
    };
    char *files[64], *references[64];
    size_t count = 0;
    for (size_t t = 0; t < COUNT_OF(integers); t++) {
        const char *name = integers[t].name, *low = integers[t].low, *high = integers[t].high;
        for (size_t i = 0; i < COUNT_OF(meanings) && t < 5; i++) {
            files[count] = file_of(name, "int64_t", meanings[i][0]);
            references[count++] = file_of(name, "int64_t", meanings[i][1]);
        }
        char saturated[256];
        snprintf(saturated, sizeof saturated,
                 "y != y ? 0 : y <= (long double)%s ? %s : y >= (long double)%s ? %s : (%s)y", low, low, high,
                 high, name);
        for (int is_double = 0; is_double < 2; is_double++) {
            files[count] = file_of(name, is_double ? "double" : "float", "y");
            references[count++] = file_of(name, is_double ? "double" : "float", saturated);
        }
    }
    files[count] = file_of("double", "double", "fmin(x * 0, y * 0), fmax(x * 0, y * 0)");
    references[count++] = file_of("double", "double",
                                  "!isfinite(x) ? y * 0 : !isfinite(y) || signbit(x) ? x * 0 : y * 0,"
                                  "!isfinite(x) ? y * 0 : !isfinite(y) || !signbit(x) ? x * 0 : y * 0");
    rig_compare(files, references, count,
                "-fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error");
    free_all(files, count);
    free_all(references, count);
}

TEST(operands_are_evaluated_from_left_to_right)
{
    static const char *const meanings[][2] = {
        {"x - (x = z), 0", "x - z, 0"},         {"x - x++, x", "0, x + 1"},
        {"fmax(x, x = z), x", "fmax(x, z), z"}, {"x -= (x = z), x", "x - z, x - z"},
        {"x += x++, x", "x + x, x + x"},        {"a.x ^= (a = b).x, a.y", "x ^ z, y"},
    };
    char *files[COUNT_OF(meanings)], *references[COUNT_OF(meanings)];
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        files[i] = file_of("uint32_t", "uint32_t", meanings[i][0]);
        references[i] = file_of("uint32_t", "uint32_t", meanings[i][1]);
    }
    rig_compare(files, references, COUNT_OF(files), "");
    free_all(files, COUNT_OF(files));
    free_all(references, COUNT_OF(files));
}

TEST(math_functions_are_those_of_the_c_library)
{
#define ROW(name, operands, ...) {#name, operands},
    static const struct {
        const char *name;
        int operands;
    } functions[] = {{"nearbyint", 1}, LIBRARY_FUNCTIONS(ROW, )};
    static const char *const others[] = {
        /* The first is large enough for its operations to be emitted out of line. */
        "sin(sin(sin(sin(sin(sin(x)))))) / 0x1p-1074, cos(cos(cos(cos(cos(cos(y)))))) * -0.0f",
        "ldexp(x, 3.7), ldexpf(y, -130)",
        "!!isnan(x) + 2 * !!isinf(x) + 4 * !!isnormal(x), !!isfinite(y) + 2 * !!signbit(y) + 4 * "
        "!!isnormal(y)",
        "fabs(x) < 1e9 ? lround(x) + 2 * llrint(x) : 0, fabs(y) < 1e9 ? llroundf(y) + 2 * lrintf(y) : 0",
    };
    char *files[COUNT_OF(functions) + COUNT_OF(others)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        static const char *const arguments[][2] = {{"x", "y"}, {"x, z", "y, z"}, {"x, z, y", "y, z, x"}};
        const char *name = functions[i].name, *const *both = arguments[functions[i].operands - 1];
        char calls[128];
        snprintf(calls, sizeof calls, "%s(%s), %sf(%s)", name, both[0], name, both[1]);
        files[count++] = file_of("double", "float", calls);
    }
    for (size_t i = 0; i < COUNT_OF(others); i++)
        files[count++] = file_of("double", "float", others[i]);
    rig_compare(files, files, count, "");
    free_all(files, count);
}

TEST(constants_have_the_values_and_types_of_c)
{
    static const char constants[] =
        "0 017 0x7fffffff 0x80000000 2147483647 2147483648 4294967296 0xffffffffu 0x8000000000000000 "
        "1u 1l 1UL 1lu 1LL 1uLL 0b101 09.5 1e3 1.f 0.1f 0x1p-149f 0x.8P+1 '0' '\\n' '\\377' '\\'' "
        "CHAR_BIT CHAR_MIN CHAR_MAX UCHAR_MAX SCHAR_MIN SHRT_MIN USHRT_MAX INT_MAX UINT_MAX LONG_MIN "
        "ULONG_MAX LLONG_MAX ULLONG_MAX INT8_MIN UINT8_MAX INT32_MIN UINT32_MAX UINT64_MAX INT_FAST16_MAX "
        "UINT_LEAST32_MAX INTMAX_MIN SIZE_MAX INT64_C(1) UINT32_C(1) UINT8_C(1) FLT_MIN FLT_MAX FLT_TRUE_MIN "
        "DBL_EPSILON DBL_MANT_DIG FLT_MIN_EXP INFINITY NAN HUGE_VAL M_PI M_LN2 true sizeof(int_fast32_t) "
        "sizeof(long) _Alignof(short[3]) (char)200 (1?1:1u) !1.5";
    char *files[96];
    size_t count = 0;
    for (const char *c = constants; *c; c += strspn(c, " ")) {
        int length = (int)strcspn(c, " ");
        char probe[256]; /* its value, its size, and whether it is signed or floating */
        snprintf(probe, sizeof probe,
                 "%.*s, sizeof(%.*s) + 10 * ((0 ? %.*s : -1) < 0) + 100 * (0 ? %.*s : 1) / 8", length, c,
                 length, c, length, c, length, c);
        files[count++] = file_of("double", "float", probe);
        c += length;
    }
    rig_compare(files, files, count, "");
    free_all(files, count);
}

TEST(corners_of_the_language_agree_with_gcc)
{
    static const char *const corners[][2] = {
        {"int do_later(int); int do_first(int x) { return do_later(x) + 1; } int do_later(int y) { return y "
         "* 3; }",
         "return do_first(a);"},
        {"", "int x = a; { int x = b; { long a = x; x += a; } b = x; } return x - b;"},
        {"typedef int do_t;", "do_t x = a; { do_t do_t = b; x += (do_t) - 1; } return (do_t) - x;"},
        {"", "if (a > 0) if (b > 0) return 1; else return 2; return 3;"},
        {"", "int x; if (a > b) return 0; else if (a == b) x = 1; else x = 2; return x;"},
        {"", "int x; if (a > 0) { if (b > 0) return 5; x = 1; } else { x = 2; } return x; return 9;"},
        {"", "int x; if (1) x = a; (void)b; ; return x;"},
        {"", "int x, y = sizeof(x + 1L) + sizeof a++ + sizeof(char[3]){1}; x = y = y + a; return x + y;"},
        {"", "return a ? b ? 1 : 2 : b < 0 ? 3 : (a = 4, a + b);"},
        {"", "bool t = a; t++; bool u = b; u--; unsigned char c = 255; c++; return t + 2 * u + 4 * c + 8 * "
             "(c -= 1);"},
        {"static const short do_t[][2] = {1, 2, {3}, [3] = {5, 6}, 7};",
         "return sizeof do_t + a * do_t[1][0] + b * do_t[4][0] + do_t[2][1] + do_t[1 + 2][1];"},
        {"typedef struct do_p do_p; struct do_p { int x, y; }; struct do_q { do_p p[2]; char c; };",
         "do_p one = {a, b}; struct do_q q = {one, 3, .p[1].y = 4, 5}, r = {.p[0].y = 9, .p[0] = {b}, one};"
         "q.p[0] = r.p[1]; return q.p[0].y + q.p[1].x * q.p[1].y - q.c + r.p[0].x + r.p[0].y + (int[]){a, "
         "7}[1];"},
        {"enum do_e { do_a, do_b = 5, do_c, }; enum do_n { do_m = -1 };",
         "enum do_e e = a; enum do_n n = a; int t[do_c] = {[do_b] = b}; return (e < 0) + 2 * (n < 0) + "
         "t[5];"},
        {"", "static const int k = 1 << 4; const int i = 1; int t[2] = {a, {b}}; return t[i] * k;"},
        {"", "// a comment \\\n a = 0;\n /* another *\\\r\n/ b++; /**/ return a/**/+b;"},
        {"", "struct do_s { int x; } s = {a}; { struct do_s { char y[3]; } t = {{b}}; s.x += sizeof t; } "
             "return s.x;"},
    };
    char *files[COUNT_OF(corners)] = {0};
    for (size_t i = 0; i < COUNT_OF(corners); i++)
        rig_append(&files[i], HEADERS "typedef int in_t, acc_t, out_t;\n%s\nint combine(int a, int b) { %s }",
                   corners[i][0], corners[i][1]);
    rig_compare(files, files, COUNT_OF(files), "");
    free_all(files, COUNT_OF(files));
}

/* ---- The examples ---- */

static void check_example(const char *name, const void *in, size_t count, const void *want)
{
    char *file = read_source_file(name);
    struct user_op *op = rig_parse(file);
    char acc[USER_OP_MAX_SIZE], next[USER_OP_MAX_SIZE], out[USER_OP_MAX_SIZE];
    rig_run_one(op, USER_IDENTITY, acc, NULL, NULL);
    for (int64_t i = 0; i < (int64_t)count; i++) {
        rig_run_one(op, USER_LOAD, next, (const char *)in + i * op->in.size, &i);
        rig_run_one(op, USER_COMBINE, acc, acc, next);
        rig_run_one(op, USER_STORE, out, acc, NULL);
        CHECK(memcmp(out, (const char *)want + i * op->out.size, op->out.size) == 0, "%s: output %d", name,
              (int)i);
    }
    user_op_destroy(op);
    free(file);
}

TEST(the_examples_scan_as_the_manual_shows)
{
    check_example("examples/operators/least.c", (int32_t[]){7, 5, 3, 5, 9, 2}, 3,
                  (int32_t[]){7, 5, 3, 5, 9, 2});
    check_example("examples/operators/least.c", (int32_t[]){3, 5, 7, 5, 1, 6}, 3,
                  (int32_t[]){3, 5, 3, 5, 3, 5});
    check_example("examples/operators/forward_fill.c", (double[]){1, NAN, NAN, 4, NAN}, 5,
                  (double[]){1, 1, 1, 4, 4});
    check_example("examples/operators/moving_average.c", (double[]){8, 0, 10}, 3, (double[]){8, 6, 7});
    check_example("examples/operators/mean_variance.c", (double[]){2, 6, 4, 8}, 4,
                  (double[]){2, 0, 4, 4, 4, 8.0 / 3, 5, 5});
    check_example("examples/operators/matrix_product.c", (double[]){1, 2, 3, 4, 0, 1, 1, 0}, 2,
                  (double[]){1, 2, 3, 4, 2, 1, 4, 3});
}
