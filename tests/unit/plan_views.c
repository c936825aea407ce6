/* Bounds and overlaps of random views, against a count of how often each byte is covered. */
#include <string.h>

#include "daemon/plan/view.h"
#include "tests/unit/plan_rig.h"

enum { BYTES = 256, TRIALS = 100000 };

static struct buffer buffer = {.size = BYTES};

/* Draws views until one lies in the buffer, checking that just the others are refused. */
static void draw_view(struct view *view, uint16_t covered[BYTES])
{
    for (bool is_inside = false; !is_inside;) {
        struct shape shape = {.rank = 1 + test_random_below(3)};
        int64_t strides[3], size = 1 << test_random_below(3), count = 1;
        for (uint32_t d = 0; d < shape.rank; d++) {
            count *= shape.extents[d] = 1 + test_random_below(4);
            strides[d] = ((int64_t)test_random_below(9) - 4) * (1 << test_random_below(6));
        }
        struct request_array array = {&buffer, test_random_below(BYTES), 0, shape.rank, strides};

        is_inside = true;
        memset(covered, 0, BYTES * sizeof *covered);
        for (int64_t i = 0; i < count; i++) {
            int64_t at = array.offset;
            for (uint64_t d = 0, rest = i; d < shape.rank; rest /= shape.extents[d++])
                at += (int64_t)(rest % shape.extents[d]) * strides[d];
            is_inside &= at >= 0 && at + size <= BYTES;
            for (int64_t byte = 0; is_inside && byte < size; byte++)
                covered[at + byte]++;
        }
        REQUIRE((view_make("view", &array, &shape, (struct element){size, 1}, view, NULL) == 0) == is_inside);
    }
}

TEST(views_that_share_a_byte_are_never_let_through)
{
    unsigned interleaved = 0, sound = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct view a, b;
        uint16_t in_a[BYTES], in_b[BYTES];
        draw_view(&a, in_a);
        draw_view(&b, in_b);
        bool share = false, repeats = false;
        for (int i = 0; i < BYTES; i++) {
            share |= in_a[i] && in_b[i];
            repeats |= in_a[i] > 1;
        }
        if (view_check_apart(&a, &b, NULL) == 0) {
            REQUIRE(!share);
            interleaved += a.begin < b.end && b.begin < a.end;
        }
        if (view_check_apart_from_itself(&a, NULL) == 0) {
            REQUIRE(!repeats);
            sound++;
        }
    }
    CHECK(interleaved > TRIALS / 100 && sound > TRIALS / 4, "only %u and %u passed", interleaved, sound);
}

TEST(fields_of_structs_and_bands_of_columns_do_not_overlap)
{
    struct plan plan;
    struct request request = SCAN_OF(SCAND_I32, 0, 10, 4);
    request.out.buffer = request.in.buffer;
    SET_STRIDES(request.in, 100, 12);
    SET_STRIDES(request.out, 100, 12);
    request.out.offset += 4;
    REQUIRE(plan_make(&request, &without_gpu, &plan, NULL) == 0);

    SET_STRIDES(request.in, 36, 4);
    SET_STRIDES(request.out, 36, 4);
    for (uint64_t column = 1; column < 9; column++) {
        request.out.offset = request.in.offset + 4 * column;
        bool is_apart = column == 4 || column == 5;
        CHECK((plan_make(&request, &without_gpu, &plan, NULL) == 0) == is_apart, "column %d", (int)column);
    }
}
