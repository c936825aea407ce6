/* What scanctl op check finds, and what it forgives. */
#include "client/scanctl/check/laws.h"

#include <string.h>

#include "common/util.h"
#include "tests/support/test.h"

enum { NO_LAW = -1 };

/* The first law that the operator breaks. */
static int broken_law(const char *source)
{
    static struct law_result result;
    struct user_op *op;
    struct trace trace;
    scand_error err;
    REQUIRE_OK(user_op_create("op.c", source, strlen(source), &op, &err), err);
    REQUIRE(trace_open(&trace, op));
    trace.random = test_random();
    int broken = NO_LAW, last = op->has_identity ? LAW_RIGHT_IDENTITY : LAW_ASSOCIATIVE;
    for (int law = 0; broken == NO_LAW && law <= last; law++) {
        laws_try(&trace, law, &result);
        broken = result.is_broken ? law : NO_LAW;
    }
    trace_close(&trace);
    user_op_destroy(op);
    return broken;
}

static void check_all(const char *const *sources, size_t count, int law)
{
    for (size_t i = 0; i < count; i++) {
        int broken = broken_law(sources[i]);
        CHECK(broken == law, "law %d is broken, not %d, by %s", broken, law, sources[i]);
    }
}

#define PLAIN(type, expression) "typedef " #type " T; T combine(T a, T b) { return " #expression "; }"
#define RECORD(members, body) "typedef struct {" members "} T; T combine(T a, T b) {" body "}"
#define LOAD(type, ...) "T load(" #type " x, int64_t index) { return (T){" #__VA_ARGS__ "}; }"
#define IDENTITY(...) "T identity(void) { return (T){" #__VA_ARGS__ "}; }"

TEST(an_operator_that_does_not_associate_is_caught)
{
    static const char *const sources[] = {
        PLAIN(int, a - b),
        PLAIN(double, a / b),
        PLAIN(double, (a + b) / 2),
        PLAIN(bool, !(a && b)),
        PLAIN(double, sqrt(a * a + b * b) + 1),
        /* Only just. */
        PLAIN(double, a + b * 1.000001),
        PLAIN(float, a + b * 1.001f),
        /* Only on ties, near ties, NaNs or a threshold. */
        RECORD("int id, v;", "return a.v < b.v ? a : b.v < a.v ? b : (T){(a.id + b.id) / 2, a.v};"),
        RECORD("int id; double v;", "return (fabs(a.v - b.v) > 1e-9 ? a.v < b.v : a.id < b.id) ? a : b;"),
        PLAIN(double, isnan(b)   ? a
                      : isnan(a) ? 0
                                 : a + b),
        PLAIN(int, a == 123456 ? 0
                   : a > b     ? a
                               : b),
        RECORD("double n, mean;", "return (T){a.n + b.n, (a.mean + b.mean) / 2};") LOAD(double, 1, x),
        RECORD("double a, b;", "return (T){a.a * b.a, a.a * a.b + b.b};"),
    };
    check_all(sources, COUNT_OF(sources), LAW_ASSOCIATIVE);
}

TEST(a_wrong_identity_is_caught_on_its_side)
{
    static const char *const left[] = {
        PLAIN(double, a *b) IDENTITY(0),
        PLAIN(int, a > b ? a : b) IDENTITY(0),
        PLAIN(double, fmax(a, b)) IDENTITY(DBL_MIN),
        PLAIN(double, fmin(a, b)) IDENTITY(FLT_MAX),
        PLAIN(long, a < b ? a : b) IDENTITY(INT_MAX),
        RECORD("long at; int v;", "return b.v < a.v ? b : a;") LOAD(int, index, x) IDENTITY(-1, INT_MAX),
        RECORD("double n, sum;", "return (T){a.n + b.n, a.sum / a.n * a.n + b.sum};") LOAD(double, 1, x)
            IDENTITY(0),
    };
    static const char *const right[] = {PLAIN(int, b) IDENTITY(0)};
    check_all(left, COUNT_OF(left), LAW_LEFT_IDENTITY);
    check_all(right, COUNT_OF(right), LAW_RIGHT_IDENTITY);
}

TEST(rounding_and_cancellation_are_no_fault)
{
    static const char *const sources[] = {
        PLAIN(float, a + b) IDENTITY(0),
        PLAIN(double, a + b - a * b) IDENTITY(0),
        PLAIN(double, (a + b) / (1 + a * b)) IDENTITY(0),
        PLAIN(double, 1 / (1 / a + 1 / b)) IDENTITY(INFINITY),
        PLAIN(float, logf(expf(a) + expf(b))) IDENTITY(-INFINITY),
        PLAIN(double, sqrt(a * a + b * b)) LOAD(double, fabs(x)) IDENTITY(0),
        /* A compensated sum, whose second half is all rounding. */
        RECORD("double hi, lo;", "double s = a.hi + b.hi, v = s - a.hi;"
                                 "return (T){s, a.lo + b.lo + ((a.hi - (s - v)) + (b.hi - v))};")
            LOAD(double, x, 0) IDENTITY(0),
        /* Where a running sum peaks: rounding decides a branch, and so an integer. */
        RECORD("double sum, peak; long at;",
               "double peak = a.sum + b.peak;"
               "return (T){a.sum + b.sum, fmax(peak, a.peak), peak > a.peak ? b.at : a.at};")
            LOAD(double, x, x, index),
        RECORD("float most, sum;", "float m = fmaxf(a.most, b.most);"
                                   "return (T){m, a.sum * expf(a.most - m) + b.sum * expf(b.most - m)};")
            LOAD(float, x, 1) IDENTITY(-INFINITY, 0),
        RECORD("double x, y, turn;", "double c = cos(a.turn), s = sin(a.turn);"
                                     "return (T){a.x + c * b.x - s * b.y, a.y + s * b.x + c * b.y,"
                                     "           a.turn + b.turn};") IDENTITY(0),
    };
    check_all(sources, COUNT_OF(sources), NO_LAW);
}

TEST(values_that_no_job_would_bring_are_no_fault)
{
    static const char *const sources[] = {
        /* NaN, only if the operator asks for it. */
        PLAIN(double, a < b ? a : b) IDENTITY(INFINITY),
        PLAIN(double, isnan(a)   ? b
                      : isnan(b) ? a
                                 : a + b) IDENTITY(NAN),
        /* Accumulators that load never makes. */
        PLAIN(uint64_t, a * b % 1000000007) LOAD(uint64_t, x % 1000000007) IDENTITY(1),
        RECORD("long n; float mean;", "return (T){a.n + b.n, (a.mean * a.n + b.mean * b.n) / (a.n + b.n)};")
            LOAD(float, 1, x) IDENTITY(0),
        /* Sums so large that they wrap. */
        RECORD("int sum, peak;", "int peak = a.sum + b.peak;"
                                 "return (T){a.sum + b.sum, peak > a.peak ? peak : a.peak};")
            LOAD(int, x, x > 0 ? x : 0) IDENTITY(0),
    };
    check_all(sources, COUNT_OF(sources), NO_LAW);
}
