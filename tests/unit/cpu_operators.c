/* Users' operators for the CPU engine's tests. Most multiply triangular matrices of wrapping integers, which
 * is exact, does not commute, and never forgets an element. */
#include "tests/unit/cpu_rig.h"
#include "tests/unit/operator_rig.h"

#define TRIANGULAR \
    "t combine(t a, t b) { return (t){.x = a.x + b.x, .y = a.y + b.y, .z = a.z + b.z + a.x * b.y}; }"
#define ZEROS "t identity(void) { return (t){0}; }"

/* Calls that give the operator a short tile, and that the tests need seldom wait for. */
#define CALLS                                                                          \
    "double f(double x) { return exp(-exp(-exp(-exp(-exp(-exp(-exp(-exp(-x)))))))); }" \
    "double g(double x) { return f(f(f(f(f(f(f(f(x)))))))); }"                         \
    "t identity(void) { return (t){.x = g(g(g(g(1)))) > 9}; }"

static const char *const files[RIG_OPERATORS] = {
    [RIG_THREE_BYTES] = "typedef struct { unsigned char x, y, z; } t;" TRIANGULAR,
    [RIG_EIGHT_BYTES] = "typedef struct { unsigned x; unsigned short y, z; } t;" TRIANGULAR ZEROS,
    [RIG_COSTLY] = "typedef struct { unsigned x; unsigned short y, z; } t;" TRIANGULAR CALLS,
    [RIG_PADDED] =
        "typedef struct { unsigned char z; unsigned long x; unsigned short y; } t;" TRIANGULAR ZEROS,
    [RIG_LARGEST] = "typedef struct { unsigned long x, y, unused[13], z; } t;" TRIANGULAR,
    [RIG_INDEXED] = "typedef struct { unsigned x, y, z; } t;"
                    "typedef struct { _Bool odd; unsigned sum; } result;" TRIANGULAR
                    "t load(short n, long index) { return (t){n, index, n ^ index}; }"
                    "result store(t a) { return (result){a.y & 1, a.x + a.z + 7}; }",
    [RIG_WIDENED] = "int load(signed char n) { return n; }"
                    "int combine(int a, int b) { return b == -1 ? a : b; }"
                    "int identity(void) { return -1; }",
    [RIG_ROUNDING] =
        "typedef struct { double x, y, z; } t;" TRIANGULAR "t load(double n) { return (t){n, n / 3, n * 5}; }"
        "double store(t a) { return a.x + a.z; }",
};

const scand_op *rig_user_op(enum rig_operator which)
{
    static scand_op ops[RIG_OPERATORS];
    if (!ops[which].user) {
        scand_error err;
        struct evaluator *evaluator;
        struct user_op *user = rig_parse(files[which]);
        REQUIRE_OK(evaluator_create(user, EVALUATOR_AVX512, &evaluator, &err), err);
        ops[which] = (scand_op){.name = files[which], .user = user, .evaluator = evaluator};
    }
    return &ops[which];
}
