#include "client/scanctl/array/array.h"

#include <stdlib.h>

#include "common/fold/types.h"
#include "tests/support/test.h"

static uint64_t column_major_index(const struct layout *layout, uint64_t row_major_index)
{
    uint64_t index = 0;
    for (uint32_t axis = layout->rank; axis-- > 0; row_major_index /= layout->extents[axis])
        index = index * layout->extents[axis] + row_major_index % layout->extents[axis];
    return index;
}

TEST(a_column_major_array_of_any_shape_is_copied_in_row_major_order)
{
    for (uint32_t round = 0; round < 200; round++) {
        struct layout layout = {.element = element_of_type(1 + round % (TYPE_LIMIT - 1)),
                                .rank = 1 + test_random_below(SCAND_MAX_RANK),
                                .column_major = true};
        for (uint32_t axis = 0; axis < layout.rank; axis++)
            layout.extents[axis] = 1 + test_random_below(layout.rank > 4 ? 5 : 240 >> layout.rank);
        size_t size = layout_size(&layout), element = layout.element->size, wrong = 0;
        char *from = malloc(size), *to = memset(malloc(size), 0xa5, size);
        test_random_bytes(from, size);
        array_copy_row_major(&(struct ndarray){layout, from}, to);
        for (uint64_t i = 0; i < layout_count(&layout); i++)
            wrong += memcmp(to + i * element, from + column_major_index(&layout, i) * element, element) != 0;
        char shape[SHAPE_TEXT_MAX];
        CHECK(wrong == 0, "%zu elements of shape %s are wrong", wrong, layout_shape_text(&layout, shape));
        free(from);
        free(to);
    }
}
