/* Bounds and overlaps of random views, against a count of how often each byte is covered. */
#include <string.h>

#include "common/job/view.h"
#include "tests/unit/plan_rig.h"

enum { BYTES = 256, TRIALS = 100000 };

/* Draws views until one lies in the buffer, checking that just the others are refused. */
static void draw_view(struct view *view, uint16_t covered[BYTES])
{
    for (bool is_inside = false; !is_inside;) {
        struct shape shape = {.rank = 1 + test_random_below(3)};
        int64_t strides[3], size = 1 << test_random_below(3);
        uint64_t count = 1;
        for (uint32_t d = 0; d < shape.rank; d++) {
            count *= shape.extents[d] = 1 + test_random_below(4);
            strides[d] = ((int64_t)test_random_below(9) - 4) * (1 << test_random_below(6));
        }
        *view =
            (struct view){"view", .offset = test_random_below(BYTES), .shape = shape, .element_size = size};

        is_inside = true;
        memset(covered, 0, BYTES * sizeof *covered);
        for (uint64_t i = 0; i < count; i++) {
            int64_t at = (int64_t)view->offset;
            for (uint64_t d = 0, rest = i; d < shape.rank; rest /= shape.extents[d++])
                at += (int64_t)(rest % shape.extents[d]) * strides[d];
            is_inside &= at >= 0 && at + size <= BYTES;
            for (int64_t byte = 0; is_inside && byte < size; byte++)
                covered[at + byte]++;
        }
        REQUIRE((view_lay_out(view, strides, NULL) == 0 && view_check_inside(view, BYTES, NULL) == 0) ==
                is_inside);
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

static uint64_t extreme(void)
{
    uint64_t number =
        test_random_below(4) ? test_random_below(4) : (1ULL << test_random_below(64)) - test_random_below(2);
    return test_random_below(8) ? number : 0 - number;
}

static bool stays_inside(const struct operand *operand, uint64_t count, uint32_t type)
{
    if (!operand->buffer || count == 0)
        return true;
    uint64_t last = operand->buffer->size - scand_type_size(type);
    return operand_offset(operand, 0) <= last && operand_offset(operand, count - 1) <= last &&
           operand_offset(operand, test_random_below(count)) <= last;
}

TEST(extreme_numbers_are_refused_or_stay_inside_the_buffers)
{
    unsigned accepted = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct request request = SCAN_OF(SCAND_U8, 0, extreme(), extreme(), extreme());
        request.rank = 1 + test_random_below(3);
        request.axis = test_random_below(request.rank);
        request.kind = test_random_below(2);
        request.flags = test_random_below(2) * SCAND_REVERSE;
        request.segment_length = request.rank == 1 ? extreme() : 0;
        int64_t strides[2][3];
        for (int i = 0; i < 2; i++) {
            struct request_array *array = i ? &request.out : &request.in;
            for (int d = 0; d < 3; d++)
                strides[i][d] = (int64_t)extreme();
            array->offset += extreme();
            array->strides = strides[i];
            array->stride_count = test_random_below(2) * request.rank;
        }
        struct plan plan;
        if (plan_make(&request, &without_gpu, &plan, NULL) < 0)
            continue;
        accepted++;
        const struct step *step = &plan.whole;
        REQUIRE(stays_inside(&step->in, step->count, SCAND_U8) &&
                stays_inside(&step->out, step->count, SCAND_U8) &&
                stays_inside(&step->totals, step->segments.count, SCAND_U8));
        plan_destroy(&plan);
    }
    CHECK(accepted > TRIALS / 10, "only %u were accepted", accepted);
}
