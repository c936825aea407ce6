/* Each thing that an operator may not do is refused, at the right place, with advice, and quickly. */
#include <pthread.h>
#include <stdio.h>

#include "tests/unit/operator_rig.h"

#define BODY(text) "int combine(int a, int b)\n{\n" text "\n}\n"
#define PAIR "typedef struct { int x, y; } pair;\n"
#define SUM "\nint combine(int a, int b) { return a + b; }\n"

/* The ` in each file marks where the error must point, and is not passed on. */
static const char *const refusals[][2] = {
    {"`", "no function 'combine'"},
    {"`int identity(void) { return 0; }", "or 'keep'"},
    {"int `keep(int x) { return x; }", "write bool keep(int32_t x)"},
    {"bool `keep(void) { return 1; }", "write bool keep("},
    {"int load(float x) { return x; } bool `keep(int x) { return x; }", "write bool keep(float x)"},
    {"int load(float x) { return x; } int `store(float x) { return x; }", "store(int32_t a)"},
    {"int `load(void) { return 1; }", "load(T x)"},
    {"int `store(void) { return 1; }", "store(int32_t a)"},
    {BODY("    `while (a) {}"), "no loops"},
    {BODY("`for (;;);"), "no loops"},
    {BODY("`goto end;"), "no jumps"},
    {BODY("`end: return a;"), "no labels"},
    {BODY("`switch (a) {}"), "use if and else"},
    {BODY("`volatile int x;"), "remove it"},
    {"`union u { int x; };", "use a struct"},
    {"`extern int x;", "one file"},
    {"`#define N 4\n", "static const"},
    {"  `#ifndef X\n", "only #include"},
    {"#include `<stdio.h>\n", "<stdint.h>"},
    {"#include `\"mine.h\"\n", "paste in"},
    {"#include <math.h> `int x;", "whole line"},
    {"int x `# 3", "'#' has no meaning"},
    {"\r\n\r/* \xc3\xa9 */ `\xc3\xa9", "0xc3"},
    {"`/* open", "*/"},
    {BODY("return `\"text\";"), "no strings"},
    {BODY("return `'ab';"), "one ASCII character"},
    {BODY("return `08;"), "not a number"},
    {BODY("return `1f;"), "not a number"},
    {BODY("return `0x1.8;"), "not a number"},
    {BODY("return `1e+;"), "not a number"},
    {BODY("return `1lul;"), "not a number"},
    {BODY("return `1.0L;"), "remove the L"},
    {BODY("return `1e39f;"), "INFINITY"},
    {BODY("return `18446744073709551616u;"), "64 bits"},
    {BODY("return -`9223372036854775808;"), "INT64_MIN"},

    {"int combine(int `*a, int b);", "no pointers"},
    {"int f(`int a[2]);", "put it in a struct"},
    {"typedef int `(*f)(int);", "no pointers"},
    {BODY("return `*a;"), "no pointers"},
    {BODY("return `&a;"), "no pointers"},
    {BODY("return a`->x;"), "no pointers"},
    {BODY("return `fabs;"), "call it"},
    {BODY("int m[2] = {0}; return `m + 1;"), "index it"},
    {BODY("return `combine(a, b);"), "recursion"},
    {"int g(int); int f(int x) { return `g(x); } int g(int x) { return f(x); }" SUM, "recursion"},
    {"int `calls;" SUM, "mutable global"},
    {BODY("static int `calls = 0;"), "mutable global"},
    {"const int `k;", "no value"},
    {"const double k = `exp(1);", "not a constant"},
    {"int f(void) { return 1; } const int k = `f();", "outside a function"},

    {BODY("int x; return `x;"), "'x' may be read before it is set"},
    {BODY("int x = `x + 1;"), "before it is set"},
    {BODY("int x; if (a) x = 1; return `x;"), "before it is set"},
    {BODY("int x; a && (x = 1); return `x;"), "before it is set"},
    {BODY("int x; a ? x = 1 : 0; `x++;"), "before it is set"},
    {BODY("{ int y = 1; } int x; return `x;"), "before it is set"},
    {PAIR BODY("pair p; p.x = 1; pair q = `p;"), "'p.y' may be read"},
    {"int combine(int a, int b) { if (a) return b; `}", "no return"},
    {"int combine(int a, int b) { if (a) { if (b) return 1; } else return 2; `}", "no return"},
    {BODY("return `;"), "write a value"},

    {BODY("return `c;"), "'c' is not declared"},
    {BODY("return `k;") "const int k = 1;", "above this line"},
    {BODY("return `f(a);") "int f(int x) { return x; }", "above this line"},
    {"int f(int);" BODY("return `f(a);"), "never defined"},
    {BODY("return `max(a, b);"), "a > b ? a : b"},
    {BODY("return `a(b);"), "not a function"},
    {BODY("return `fmin(a);"), "give it 2, not 1"},
    {BODY("return isnan(`a);"), "a float or a double"},
    {BODY("int `a = 1;"), "declared already"},
    {SUM "int `combine(int a, int b) { return a; }", "defined already"},
    {"long combine(int, int); int `combine(int a, int b) { return a; }", "other types"},
    {BODY("int `f(int x);"), "inside another"},
    {"void `f(int x) {}", "return a value"},
    {"int `f(int) { return 1; }", "no name"},
    {"int f(`static int x);", "remove that word"},
    {"int combine(int a, int b) `{ return a;", "never ends"},
    {"int `", "ends too soon"},
    {BODY("a = 1`\n\nreturn a;"), "write ';'"},
    {BODY("return (a`;"), "write ')'"},
    {BODY("if (a) `int x = 1;"), "braces"},
    {BODY("`else return a;"), "does not belong"},

    {BODY("`i32 x = 1;"), "'i32' is not a type"},
    {"`long double x;", "write double"},
    {"`short long x;", "more than one type"},
    {"`struct s { int x; } int f(void);", "';' that is missing"},
    {BODY("void `x;"), "void"},
    {BODY("return `(void)a + 1;"), "not void"},
    {BODY("return (`int x)a;"), "only a type"},
    {"struct s { int x `: 3; };", "bit-fields"},
    {"struct s { int x, `x; };", "already"},
    {"struct s { `static int x; };", "out of the struct"},
    {"`struct s {};", "empty"},
    {"struct s { struct s `inner; };", "no members yet"},
    {"struct s { int x; }; `struct s { int x; };", "defined already"},
    {"struct s { int `m[]; };", "no length"},
    {"struct s { int m[`0]; };", "1 or more"},
    {"const int n = 2; struct s { int m[`n]; };", "use an enum"},
    {"enum e { A }; struct `e x;", "is an enum"},
    {"enum `e x;", "no enum"},
    {"enum { A = INT_MAX, `B };", "does not fit"},
    {BODY("int m[2] = {0}; return m[`a];"), "integer constant"},
    {BODY("int m[2] = {0}; return m[`2];"), "from 0 to 1"},
    {BODY("int m[2] = {0}; return m[`-1];"), "from 0 to 1"},
    {BODY("int m[2] = {1, 2, `3};"), "no room"},
    {BODY("int m[2] = `1;"), "in braces"},
    {BODY("int m[2], n[2] = {0}; `m = n;"), "each element"},
    {BODY("return a`[0];"), "not an array"},
    {BODY("return a.`x;"), "no members"},
    {BODY("return 1.5 `% a;"), "fmod"},
    {BODY("return `~1.5;"), "takes integers"},
    {BODY("`1 = a;"), "cannot be assigned"},
    {BODY("const int k = 1; `k++;"), "const"},
    {"struct s { const int x; };" BODY("struct s p = {1}, q = p; `p = q;"), "const member"},
    {PAIR BODY("pair p = {0}; return p.`z;"), "pair has no member 'z'"},
    {PAIR BODY("pair p = {0}; return `p == p;"), "such as '.x'"},
    {PAIR BODY("pair p = `a;"), "(pair){...}"},
    {PAIR BODY("pair p = `(pair)a;"), "braces"},
    {PAIR BODY("pair p = {0}; a ? p : `b;"), "one type"},
    {PAIR "pair combine(pair a, pair b) { return `{1, 2}; }", "write the type before"},

    {"int `combine(int a, long b) { return a; }", "two of what it returns"},
    {SUM "long `identity(void) { return 0; }", "int32_t identity(void)"},
    {SUM "int `load(int x, int i) { return 0; }", "int64_t index"},
    {SUM "int `load(void) { return 0; }", "load(T x)"},
    {SUM "int `store(long x) { return 0; }", "store(int32_t a)"},
    {SUM "const int `identity = 0;", "define it as a function"},
};

TEST(each_refusal_says_where_and_what_to_write)
{
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        const char *marked = refusals[i][0], *mark = strchr(marked, '`');
        unsigned line = 1, column = 1;
        for (const char *c = marked; c < mark; c++) {
            if (*c == '\n' || (*c == '\r' && c[1] != '\n'))
                line++, column = 1;
            else
                column += (*c & 0xc0) != 0x80;
        }
        char file[512], place[32];
        int size = snprintf(file, sizeof file, "%.*s%s", (int)(mark - marked), marked, mark + 1);
        snprintf(place, sizeof place, "op.c:%u:%u: ", line, column);
        scand_error err = {0};
        struct user_op *op = NULL;
        int status = user_op_create("op.c", file, (size_t)size, &op, &err);
        CHECK(status == SCAND_ERR_INVALID && !op && strstr(err.message, place) == err.message &&
                  strstr(err.message, refusals[i][1]),
              "%s: wanted %s...%s, got \"%s\"", file, place, refusals[i][1], err.message);
        user_op_destroy(op);
    }
}

TEST(a_file_name_cannot_crowd_out_the_reason)
{
    char name[400];
    memset(name, 'd', sizeof name);
    memcpy(name + 380, "/a\nb%s.c", sizeof "/a\nb%s.c");
    scand_error err;
    struct user_op *op;
    REQUIRE(user_op_create(name, "a\0b", 3, &op, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "dd/a?b%s.c:1:2: the byte 0x00 has no meaning here");
}

/* ---- Limits ---- */

struct attempt {
    const char *file;
    scand_error err;
    double seconds;
};

static void *attempt_parse(void *argument)
{
    struct attempt *attempt = argument;
    struct user_op *op = NULL;
    user_op_create("op.c", attempt->file, strlen(attempt->file), &op, &attempt->err);
    user_op_destroy(op);
    struct timespec spent;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
    attempt->seconds = (double)spent.tv_sec + 1e-9 * (double)spent.tv_nsec;
    return NULL;
}

/* Holds the parser to the time and the stack that its header promises; sanitizers need more of both.
 * `words` are those of the refusal, or NULL if the file is within the limits. Frees the file. */
static void check_limit(char *file, const char *words)
{
#ifdef __SANITIZE_ADDRESS__
    enum { ALLOWANCE = 8 };
#else
    enum { ALLOWANCE = 1 };
#endif
    struct attempt attempt = {.file = file};
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * KIB * ALLOWANCE);
    REQUIRE(pthread_create(&thread, &attributes, attempt_parse, &attempt) == 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    CHECK(attempt.seconds < 0.1 * ALLOWANCE, "%.3f s for %.80s", attempt.seconds, file);
    if (words)
        CHECK(attempt.err.code == SCAND_ERR_LIMIT && strstr(attempt.err.message, words),
              "%.80s: wanted \"%s\", got \"%s\"", file, words, attempt.err.message);
    else
        CHECK(attempt.err.code == 0, "%.80s: %s", file, attempt.err.message);
    free(file);
}

/* Appends `piece` several times, with a count from 1 for each @ in it, and one less for each $. */
static void repeat(char **file, const char *piece, int times)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    REQUIRE(out);
    for (int i = 1; i <= times; i++)
        for (const char *c = piece; *c; c++)
            *c == '@' || *c == '$' ? fprintf(out, "%d", i - (*c == '$')) : fputc(*c, out);
    REQUIRE(fclose(out) == 0);
    rig_append(file, "%s", text);
    free(text);
}

/* head, open several times, middle, close as often, tail. */
static char *nested(const char *const parts[5], int times)
{
    char *file = NULL;
    for (int i = 0; i < 5; i++)
        repeat(&file, parts[i], i % 2 ? times : 1);
    return file;
}

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): files are pasted together from here on */
#define HEAD "int combine(int a, int b) {"
#define REPEATED(head, piece, times, tail) nested((const char *[]){head, piece, tail, "", ""}, times)

TEST(nesting_ends_at_64_levels)
{
    static const char *const forms[][5] = {
        {HEAD "return ", "(", "a", ")", ";}"},
        {HEAD "return ", "- ", "a", "", ";}"},
        {HEAD "return ", "(int)", "a", "", ";}"},
        {HEAD "return ", "sizeof ", "a", "", ";}"},
        {HEAD "return ", "a=", "b", "", ";}"},
        {HEAD "return ", "a?b:", "b", "", ";}"},
        {HEAD "return ", "a?", "b", ":b", ";}"},
        {HEAD "return ", "fabs(", "a", ")", ";}"},
        {HEAD "return ", "(int){", "a", "}", ";}"},
        {HEAD "int m[1] = {0}; return ", "m[", "0", "]", ";}"},
        {"int f(int x) { return x; }" HEAD "return ", "a||a&&a|a^a&a==a<a<<a+a*f(", "a", ")", ";}"},
        {HEAD, "{", "", "}", "return a;}"},
        {HEAD, "if(a){", "", "}", "return a;}"},
        {HEAD, "if(a)b++;else ", ";", "", "return b;}"},
        {HEAD "int x=", "{", "1", "}", ";return x;}"},
        {HEAD "int x", "[1]", "", "", ";return a;}"},
        {"", "struct{", "int x;", "}x;", ""},
        {"typedef int t0;", "typedef struct{t$ x;}t@;", SUM, "", ""},
        {"int f0(int x){return x;}", "int f@(int x){return f$(x);}", SUM, "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        size_t room_for_counts = strchr(forms[i][1], '@') ? 6 : 0;
        int most = (int)(60000 / (strlen(forms[i][1]) + strlen(forms[i][3]) + room_for_counts));
        if (*forms[i][0])
            check_limit(nested(forms[i], 64), NULL);
        check_limit(nested(forms[i], 65), "64 levels");
        check_limit(nested(forms[i], most), "64 levels");
    }
    check_limit(
        nested((const char *[]){"", "int f$(void);", "int f1000(void);", "int f$(void){return f@();}", ""},
               1000),
        "64 levels");
}

TEST(operations_end_at_10000)
{
    check_limit(REPEATED(HEAD "return a", "+b", 10000, ";}"), NULL);
    check_limit(REPEATED(HEAD "return a", "+b", 10001, ";}"), "10000 operations");
    check_limit(
        nested((const char *[]){HEAD "return a", "+b", ";} int store(int a) { return a", "*a", ";}"}, 5001),
        "together");
}

TEST(calls_that_double_at_each_level_are_refused)
{
    static const char *const levels[] = {"int f@(int x){return f$(x)+f$(x);}",
                                         "int f@(int x){return f$(f$(x));}",
                                         "int f@(int x){f$(1);f$(2);return x;}"};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        check_limit(REPEATED("int f0(int x){return x;}", levels[i], 10, HEAD "return f10(a);}"), NULL);
        check_limit(REPEATED("int f0(int x){return x;}", levels[i], 60, HEAD "return f60(a);}"),
                    "10000 operations");
    }
}

TEST(sizes_have_limits)
{
    check_limit(REPEATED("", " ", 65536 - (int)strlen(SUM), SUM), NULL);
    check_limit(REPEATED("", " ", 65537 - (int)strlen(SUM), SUM), "64 KiB");
    check_limit(REPEATED("struct s {", "char m@;", 128, "};" SUM), NULL);
    check_limit(REPEATED("struct s {", "char m@;", 129, "};" SUM), "128 bytes");
    check_limit(REPEATED("struct s {", "char c@; double d@;", 9, "};" SUM), "128 bytes");
    check_limit(REPEATED("struct s { char m[0xffffffffffffffff]; };", "", 0, SUM), "128 bytes");
    check_limit(REPEATED("int f(", "int,", 126, "int);" SUM), NULL);
    check_limit(REPEATED("int f(", "int,", 127, "int);" SUM), "127 parameters");
    check_limit(
        REPEATED("struct s { int ", "m", 63, "; }; struct s combine(struct s a, struct s b) { return a; }"),
        NULL);
    check_limit(
        REPEATED("struct s { int ", "m", 64, "; }; struct s combine(struct s a, struct s b) { return a; }"),
        "63 characters");
    check_limit(REPEATED(HEAD, "char v@[128];", 128, "return a;}"), "16384 numbers");
}

#define WIDE "typedef struct { char m[128]; } w;"

TEST(a_small_file_cannot_ask_for_much_work)
{
    check_limit(nested((const char *[]){"int f(int a){return a", "+a+a+a+a+a+a+a+a", ";}",
                                        "int g@(int a){return f(a);}", SUM},
                       1200),
                "as a whole");
    check_limit(
        nested((const char *[]){HEAD, "char v@[128];", "", "if(a);if(a);if(a);if(a);if(a);", "return a;}"},
               120),
        "as a whole");
    check_limit(REPEATED(WIDE "const w k = {1};" HEAD "w x;", "x=k;", 16000, "return a;}"), "as a whole");
    check_limit(REPEATED(WIDE HEAD "w x = {0};", "x=x;", 16000, "return a;}"), NULL);
    check_limit(REPEATED(WIDE HEAD, "(w){};", 10000, "return a;}"), "as a whole");
    check_limit(REPEATED(WIDE, "w f@(w a){return a;}", 2500, SUM), "as a whole");
    check_limit(REPEATED(HEAD, "fmod(1e308,3e-320);", 3400, "return a;}"), "as a whole");
    check_limit(REPEATED(HEAD "return 0", "+1", 32000, ";}"), NULL);
    check_limit(REPEATED("", "int f@(){return 1;}", 2900, SUM), NULL);
    check_limit(REPEATED(HEAD "return 0.", "1", 65000, ";}"), NULL);
}
/* NOLINTEND(bugprone-suspicious-missing-comma) */
