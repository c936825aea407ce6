#include "tests/e2e/affine_operator.h"

#include <stdio.h>
#include <string.h>

#include "tests/support/test.h"

/* Fields, `repeats` times over: a digit is the bytes of an unsigned integer, and t a bool. The first is the
 * widest. */
static const struct record {
    const char *fields;
    unsigned repeats;
} records[AFFINE_RECORDS] = {
    {"1", 1},     /* 1 byte */
    {"11t", 1},   /* 3 */
    {"212", 1},   /* 6, with padding */
    {"44", 1},    /* 8, aligned to 4 */
    {"8", 1},     /* 8, aligned to 8 */
    {"424", 1},   /* 12, with padding */
    {"8t281", 1}, /* 32, with padding inside and at the end */
    {"884", 1},   /* 24, with padding */
    {"4", 10},    /* 40 */
    {"1", 127},   /* 127 */
    {"8", 16},    /* 128 */
    {"21t", 4},   /* 16, aligned to 2 */
};

static unsigned field_count(const struct record *record)
{
    unsigned count = strlen(record->fields) * record->repeats;
    REQUIRE(count > 0);
    return count;
}

/* 0 for a bool. */
static unsigned field_bits(const struct record *record, unsigned field)
{
    char letter = record->fields[field % strlen(record->fields)];
    return letter == 't' ? 0 : 8 * (letter - '0');
}

static void write_type(FILE *out, const struct record *record, const char *name)
{
    fprintf(out, "typedef struct {");
    for (unsigned i = 0; i < field_count(record); i++)
        if (field_bits(record, i))
            fprintf(out, " uint%u_t f%u;", field_bits(record, i), i);
        else
            fprintf(out, " _Bool f%u;", i);
    fprintf(out, " } %s;\n", name);
}

/* A lone field has `a` in its lower half and `b` in its upper. */
static void write_combine(FILE *out, const struct record *acc)
{
    unsigned half = field_bits(acc, 0) / 2;
    fprintf(out, "acc_t combine(acc_t x, acc_t y) { return (acc_t){");
    if (field_count(acc) == 1)
        fprintf(out,
                "(x.f0 * y.f0 & ((1ull << %1$u) - 1)) | ((x.f0 >> %1$u) * y.f0 + (y.f0 >> %1$u)) << %1$u",
                half);
    else
        fprintf(out, "x.f0 * y.f0");
    for (unsigned i = 1; i < field_count(acc); i++)
        fprintf(out, field_bits(acc, i) ? ", x.f%1$u * y.f0 + y.f%1$u" : ", x.f%1$u != y.f%1$u", i);
    fprintf(out, "}; }\n");
}

/* The initialiser of a `to` from an `x` of `from`, every field of which counts. `first` ends the first field.
 */
static void write_mix(FILE *out, const struct record *from, const struct record *to, const char *addend,
                      const char *first)
{
    for (unsigned i = 0; i < field_count(to); i++) {
        fprintf(out, "(%s + %u", addend, i);
        for (unsigned j = i % field_count(from); j < field_count(from); j += field_count(to))
            fprintf(out, " + x.f%u", j);
        fprintf(out, ")%s, ", i == 0 ? first : field_bits(to, i) ? "" : " & 1");
    }
    fprintf(out, "}; }\n");
}

static const struct record *draw_other(const struct record *acc)
{
    return test_random_below(2) ? acc : &records[test_random_below(AFFINE_RECORDS)];
}

char *affine_operator(unsigned record)
{
    const struct record *acc = &records[record], *in = draw_other(acc), *out = draw_other(acc);
    char *file;
    size_t size;
    FILE *text = open_memstream(&file, &size);
    REQUIRE(text);
    fprintf(text, "#include <stdint.h>\n");
    write_type(text, acc, "acc_t");
    write_combine(text, acc);
    if (test_random_below(3))
        fprintf(text, "acc_t identity(void) { return (acc_t){1}; }\n");

    if (in == acc) {
        fprintf(text, "typedef acc_t in_t;\n");
    } else {
        write_type(text, in, "in_t");
        fprintf(text, "acc_t load(in_t x, int64_t index) { return (acc_t){");
        write_mix(text, in, acc, "(index ^ index >> 29)", " * 2 + 1");
    }
    if (out == acc) {
        fprintf(text, "typedef acc_t out_t;\n");
    } else {
        write_type(text, out, "out_t");
        fprintf(text, "out_t store(acc_t x) { return (out_t){");
        write_mix(text, acc, out, "7ull", "");
    }
    REQUIRE(fclose(text) == 0);
    return file;
}

void affine_mend(const scand_layout *layout, uint8_t *record)
{
    record[0] |= 1;
    for (uint32_t i = 0; i < layout->field_count; i++)
        if (layout->fields[i].type == SCAND_BOOL)
            record[layout->fields[i].offset] &= 1;
}
