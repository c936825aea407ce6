/* An operator on any structs of integers: once as a file for the daemon, and once as the reference. Every
 * field and the index have a part in every result. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/e2e/property_moves.h"

struct structure structure_of(const uint8_t *types)
{
    struct structure structure = {.alignment = 1};
    for (; *types; types++) {
        unsigned size = value_types[*types].size, offset = (structure.size + size - 1) / size * size;
        structure.fields[structure.field_count++] = (scand_field){.type = *types, .offset = offset};
        structure.size = offset + size;
        structure.alignment = (unsigned)max_u64(structure.alignment, size);
    }
    structure.size = (unsigned)divide_up(structure.size, structure.alignment) * structure.alignment;
    return structure;
}

/* ---- The reference ---- */

struct affine affine_load(const struct structure *in, const uint8_t *element, uint64_t index)
{
    uint64_t h = index;
    for (const scand_field *field = in->fields; field < in->fields + in->field_count; field++)
        h = h * 1000003 + value_bits(value_read(element + field->offset, field->type));
    return (struct affine){h | 1, h};
}

struct affine affine_combine(struct affine earlier, struct affine later)
{
    return (struct affine){earlier.a * later.a, earlier.b * later.a + later.b};
}

void affine_store(const struct structure *out, struct affine acc, uint8_t *element)
{
    memset(element, 0, out->size);
    for (unsigned i = 0; i < out->field_count; i++)
        memcpy(element + out->fields[i].offset, &(uint64_t){acc.a * i + (acc.b ^ acc.b >> (i + 24))},
               value_types[out->fields[i].type].size);
}

/* ---- The file ---- */

static void write_type(FILE *file, const uint8_t *types, const char *name)
{
    fputs(types[1] ? "typedef struct { " : "typedef ", file);
    for (unsigned i = 0; types[i]; i++) {
        const struct value_type *type = &value_types[types[i]];
        fprintf(file, "%sint%u_t ", type->class == VALUE_SIGNED ? "" : "u", 8 * type->size);
        if (types[1])
            fprintf(file, "f%u; ", i);
    }
    fprintf(file, "%s%s;\n", types[1] ? "} " : "", name);
}

/* Writes `before`, and then the way to a field of the variable x. */
static void write_field(FILE *file, const char *before, const uint8_t *types, unsigned field)
{
    fprintf(file, "%sx", before);
    if (types[1])
        fprintf(file, ".f%u", field);
}

static void write_keep(FILE *file, const uint8_t *in)
{
    write_field(file, "bool keep(I x) { return ", in, (unsigned)strlen((const char *)in) - 1);
    fputs(" & 1; }\n", file);
}

static void write_load_and_store(FILE *file, const struct recipe *recipe)
{
    const uint8_t *in = recipe->in_fields, *out = recipe->out_fields;
    write_type(file, out, "O");
    fputs("typedef struct { uint64_t a, b; } A;\n", file);
    fputs(recipe->ignores_index ? "A load(I x) { uint64_t h = 0"
                                : "A load(I x, int64_t index) { uint64_t h = index",
          file);
    for (unsigned i = 0; in[i]; i++)
        write_field(file, "; h = h * 1000003 + (uint64_t)", in, i);
    fputs("; return (A){h | 1, h}; }\nO store(A acc) { O x", file);
    for (unsigned i = 0; out[i]; i++) {
        write_field(file, "; ", out, i);
        fprintf(file, " = acc.a * %u + (acc.b ^ acc.b >> %u)", i, i + 24);
    }
    fputs("; return x; }\n", file);
}

scand_op *recipe_create_operator(const struct recipe *recipe, scand_client *client)
{
    char source[8192];
    FILE *file = fmemopen(source, sizeof source, "w");
    REQUIRE(file);
    write_type(file, recipe->in_fields, "I");
    if (recipe->kind == SCAND_SELECT && !recipe->mark_size)
        write_keep(file, recipe->in_fields);
    else
        write_load_and_store(file, recipe);
    if (recipe->kind == SCAND_SCAN)
        fputs("A combine(A p, A q) { return (A){p.a * q.a, p.b * q.a + q.b}; }\n"
              "A identity(void) { return (A){1, 0}; }\n",
              file);
    fclose(file);

    scand_op *op;
    scand_error err;
    if (!CHECK(scand_op_create(client, "drawn", source, strlen(source), &op, &err) == 0, "%s\n%s",
               err.message, source))
        test_abandon();
    return op;
}
