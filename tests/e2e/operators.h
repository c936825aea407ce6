/* What the tests of users' operators share. */
#ifndef SCAND_TEST_OPERATORS_H
#define SCAND_TEST_OPERATORS_H

#include "tests/e2e/library.h"
#include "tests/support/random_operator.h"

/* It goes with its client. */
static inline scand_op *op_from(scand_client *client, const char *source)
{
    scand_op *op;
    scand_error err;
    if (!CHECK(scand_op_create(client, "op.c", source, strlen(source), &op, &err) == 0, "%s in:\n%s",
               err.message, source))
        test_abandon();
    return op;
}

static inline void *shared_bytes(scand_client *client, size_t size)
{
    return random_ints(client, divide_up(size, sizeof(int32_t)));
}

/* Copies a record, with zeros for its padding. */
static inline void copy_fields(const scand_layout *layout, uint8_t *to, const uint8_t *from)
{
    memset(to, 0, layout->size);
    for (const scand_field *field = layout->fields; field < layout->fields + layout->field_count; field++)
        memcpy(to + field->offset, from + field->offset, scand_type_size(field->type));
}

/* Checks that the daemon gives the operator's types the sizes and alignments that gcc does. */
static inline void require_same_sizes(const scand_op *op, const struct compiled_operator *oracle)
{
    for (uint32_t role = SCAND_OP_INPUT; role <= SCAND_OP_OUTPUT; role++) {
        REQUIRE(scand_op_layout(op, role)->size == oracle->sizes[role]);
        REQUIRE(scand_op_layout(op, role)->alignment == oracle->alignments[role]);
    }
}

#endif
