#include "daemon/engine/cpu/convert.h"

#include "common/fold/types.h"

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

#define INTEGER_TYPES_AGAIN() INTEGER_TYPES
#define INTEGER_TYPES_LATER INTEGER_TYPES_AGAIN NOTHING()()

#define SATURATION_CASE(To, NAME, From)                                 \
    case SCAND_##NAME:                                                  \
        for (size_t i = 0; i < count; i++)                              \
            ((To *)out)[i] = SATURATE(From, To, ((const From *)in)[i]); \
        break;
#define SATURATION_CASES(From, NAME, unused)           \
    case SCAND_##NAME:                                 \
        switch (to) {                                  \
            INTEGER_TYPES_LATER(SATURATION_CASE, From) \
        }                                              \
        break;

void saturate(uint32_t from, const void *in, uint32_t to, void *out, size_t count)
{
    switch (from) {
        EXPAND(INTEGER_TYPES(SATURATION_CASES, ))
    }
}

bool convert_is_copy(uint32_t from, uint32_t to)
{
    const struct type_info *a = type_info(from), *b = type_info(to);
    if (from == SCAND_BOOL || to == SCAND_BOOL)
        return false;
    return from == to || (a->class < TYPE_FLOAT && b->class < TYPE_FLOAT && a->size == b->size);
}
