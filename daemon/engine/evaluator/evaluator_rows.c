/* How records lie in a row, and moving them in and out. */
#include "daemon/engine/evaluator/evaluator_parts.h"

void evaluator_lay_out_row(struct row_layout *row, const struct user_type *type)
{
    const struct user_leaf *leaves = type->leaves;
    uint32_t bytes = 0;
    row->type = type;
    for (uint32_t i = 0; i < type->leaf_count; i++) {
        uint32_t size = type_info(leaves[i].type)->size;
        row->columns[i] = row->size;
        row->size += column_size(leaves[i].type);
        bytes += size;
        if (i > 0 && size == 4 && leaves[i].offset == leaves[i - 1].offset + 4 &&
            row->moves[i - 1] == leaves[i - 1].type && type_info(leaves[i - 1].type)->size == 4)
            row->moves[i - 1] = MOVE_PAIR;
        else
            row->moves[i] = (uint8_t)leaves[i].type;
    }
    row->has_padding = bytes < type->size;
}

size_t evaluator_row_size(const struct evaluator *evaluator, enum user_role role)
{
    return evaluator->rows[role].size;
}

void evaluator_gather(const struct evaluator *evaluator, enum user_role role, void *row, const void *records,
                      ptrdiff_t stride, uint32_t count)
{
    const struct row_layout *layout = &evaluator->rows[role];
    for (uint32_t i = 0; i < layout->type->leaf_count; i++)
        if (layout->moves[i])
            evaluator->loops->gathers[layout->moves[i]](
                (char *)row + layout->columns[i], (const char *)records + layout->type->leaves[i].offset,
                stride, count);
}

/* Each gap between leaves is written as zeros of the widths that alignment leaves. */
static void scatter_padding(const struct evaluator *evaluator, const struct user_type *type, char *records,
                            ptrdiff_t stride, uint32_t count)
{
    static const uint32_t zeros[LANES];
    for (uint32_t i = 0; i < type->leaf_count; i++) {
        uint32_t offset = type->leaves[i].offset + type_info(type->leaves[i].type)->size;
        uint32_t end = i + 1 < type->leaf_count ? type->leaves[i + 1].offset : type->size;
        for (uint32_t piece; offset < end; offset += type_info(piece)->size) {
            piece = padding_type(offset);
            evaluator->loops->scatters[piece](zeros, records + offset, stride, count);
        }
    }
}

void evaluator_scatter(const struct evaluator *evaluator, enum user_role role, const void *row, void *records,
                       ptrdiff_t stride, uint32_t count)
{
    const struct row_layout *layout = &evaluator->rows[role];
    for (uint32_t i = 0; i < layout->type->leaf_count; i++)
        if (layout->moves[i])
            evaluator->loops->scatters[layout->moves[i]]((const char *)row + layout->columns[i],
                                                         (char *)records + layout->type->leaves[i].offset,
                                                         stride, count);
    if (layout->has_padding)
        scatter_padding(evaluator, layout->type, records, stride, count);
}

void evaluator_select(const struct evaluator *evaluator, void *result, const int32_t conditions[LANES],
                      const void *yes, const void *no, uint32_t count)
{
    const struct row_layout *layout = &evaluator->rows[USER_ACC];
    for (uint32_t i = 0; i < layout->type->leaf_count; i++) {
        uint32_t offset = layout->columns[i];
        evaluator->loops->operations[DO_select][promoted_type(layout->type->leaves[i].type)](
            (char *)result + offset, conditions, (const char *)yes + offset, (const char *)no + offset,
            blocks_of(count));
    }
}
