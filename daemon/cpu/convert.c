#include "daemon/cpu/convert.h"

#include <string.h>

#include "common/types.h"

/* ---- Conversions ---- */

typedef void conversion(const void *restrict in, void *restrict out, size_t count);

/* A list cannot be expanded inside itself, so the outer one is put off until EXPAND scans the text again. */
#define NOTHING()
#define EXPAND(...) __VA_ARGS__
#define ALL_TYPES_AGAIN() ALL_TYPES
#define ALL_TYPES_LATER ALL_TYPES_AGAIN NOTHING()()

#define DEFINE_CONVERSION(To, NAME, From)                                                 \
    static void From##_to_##To(const void *restrict in, void *restrict out, size_t count) \
    {                                                                                     \
        for (size_t i = 0; i < count; i++)                                                \
            ((To *)out)[i] = CONVERT(From, To, ((const From *)in)[i]);                    \
    }
#define DEFINE_CONVERSIONS(From, NAME, unused) ALL_TYPES_LATER(DEFINE_CONVERSION, From)
EXPAND(ALL_TYPES(DEFINE_CONVERSIONS, ))

#define CONVERSION(To, NAME, From) [SCAND_##NAME] = From##_to_##To,
#define CONVERSIONS(From, NAME, unused) [SCAND_##NAME] = {ALL_TYPES_LATER(CONVERSION, From)},
static conversion *const conversions[TYPE_LIMIT][TYPE_LIMIT] = {EXPAND(ALL_TYPES(CONVERSIONS, ))};

void convert(uint32_t from, const void *in, uint32_t to, void *out, size_t count)
{
    conversions[from][to](in, out, count);
}

bool convert_is_copy(uint32_t from, uint32_t to)
{
    const struct type_info *a = type_info(from), *b = type_info(to);
    if (from == SCAND_BOOL || to == SCAND_BOOL)
        return false;
    return from == to || (a->class < TYPE_FLOAT && b->class < TYPE_FLOAT && a->size == b->size);
}

/* ---- Moves ---- */

/* Runs `statement` with SIZE equal to `size`, as a constant where it can, so that memcpy is one instruction.
 */
#define SIZE_CASE(size, statement) \
    {                              \
        const size_t SIZE = size;  \
        statement;                 \
        break;                     \
    }
/* clang-format off */
#define WITH_SIZE(size, statement)       \
    switch (size) {                      \
    case 1:  SIZE_CASE(1, statement)     \
    case 2:  SIZE_CASE(2, statement)     \
    case 4:  SIZE_CASE(4, statement)     \
    case 8:  SIZE_CASE(8, statement)     \
    case 16: SIZE_CASE(16, statement)    \
    default: SIZE_CASE(size, statement)  \
    }
/* clang-format on */

static inline void copy_each(const char *restrict in, int64_t in_stride, char *restrict out,
                             int64_t out_stride, size_t size, size_t count)
{
    for (int64_t i = 0; i < (int64_t)count; i++)
        memcpy(out + i * out_stride, in + i * in_stride, size);
}

void copy_strided(const void *in, int64_t in_stride, void *out, int64_t out_stride, size_t size, size_t count)
{
    /* The compiler vectorises a reversal if it sees one. */
    if (in_stride == -(int64_t)size && out_stride == (int64_t)size)
        WITH_SIZE(size, copy_each(in, -(int64_t)SIZE, out, (int64_t)SIZE, SIZE, count))
    else if (in_stride == (int64_t)size && out_stride == -(int64_t)size)
        WITH_SIZE(size, copy_each(in, (int64_t)SIZE, out, -(int64_t)SIZE, SIZE, count))
    else
        WITH_SIZE(size, copy_each(in, in_stride, out, out_stride, SIZE, count))
}

#define FILL_CASE(T, NAME, unused)                            \
    case SCAND_##NAME:                                        \
        for (size_t i = 0; i < count; i++)                    \
            if (IS_NAN(T, ((const T *)tested)[i]))            \
                memcpy((char *)out + i * size, filler, size); \
        break;

void fill_where_nan(uint32_t type, const void *tested, const void *filler, void *out, size_t size,
                    size_t count)
{
    switch (type) {
        FLOAT_TYPES(FILL_CASE, )
        COMPLEX_TYPES(FILL_CASE, )
    }
}
