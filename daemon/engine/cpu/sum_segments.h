/* The part of sums.h that reduces short segments; flagged_lanes.h scans them. Its loops go from In through T
 * to Out. */

/* Segments too near the end for a vector to reach past them, from number `j` on. */
#define DEFINE_SEGMENTS_SINGLY(In, T, Out)                                                      \
    static void segments_singly_##In##_##T(const struct segment_list *list, size_t j, T start)  \
    {                                                                                           \
        for (; j < list->count; j++) {                                                          \
            T sum = list->init->has_value || list->bounds[j] < list->bounds[j + 1] ? start : 0; \
            for (size_t i = list->bounds[j]; i < list->bounds[j + 1]; i++)                      \
                sum = sum_##T##_combine(sum, CONVERT(In, T, ((const In *)list->in)[i]));        \
            ((Out *)list->totals)[j] = CONVERT(T, Out, sum);                                    \
        }                                                                                       \
    }

/* Each segment starts a vector of its own, so a short one takes no branch that depends on its length. The
 * lanes are then added up for a vector's worth of segments at once. Returns how many it did. */
#define DEFINE_FOLD_SEGMENTS(In, T, Out)                                                                  \
    TARGET static size_t fold_segments_##In##_##T(const struct segment_list *list, size_t count, T start) \
    {                                                                                                     \
        const In *in = list->in, *upcoming = list->upcoming;                                              \
        const uint32_t *bounds = list->bounds;                                                            \
        const u8 *marks = list->upcoming_marks ? list->upcoming_marks : list->totals;                     \
        Out *totals = list->totals;                                                                       \
        T##_vector kept[LANES(T) + 1], padding[LANES(T) + 1], zeros = T##_everywhere(T##_zero);           \
        for (size_t n = 0; n <= LANES(T); n++) {                                                          \
            kept[n] = T##_first_lanes(n);                                                                 \
            /* With no init, an empty segment's total is the identity, which is not -0.0. */              \
            padding[n] = n > 0 || list->init->has_value ? T##_padding(kept[n]) : (T##_vector){0};         \
        }                                                                                                 \
        count -= count % LANES(T);                                                                        \
        for (size_t j = 0, i = bounds[0]; j < count; j += LANES(T)) {                                     \
            T##_vector sums[LANES(T)];                                                                    \
            __builtin_prefetch(marks + j * sizeof(u64), 0, 2);                                            \
            __builtin_prefetch(upcoming + i, 0, 2);                                                       \
            __builtin_prefetch(upcoming + i + CACHE_LINE / sizeof(In), 0, 2);                             \
            UNROLL                                                                                        \
            for (size_t k = 0; k < LANES(T); k++) {                                                       \
                size_t end = bounds[j + k + 1];                                                           \
                if (__builtin_expect(end - i <= LANES(T), 1)) {                                           \
                    sums[k] = T##_padded(LOAD(In, T, in + i), kept[end - i], padding[end - i]);           \
                } else {                                                                                  \
                    T##_vector sum = zeros;                                                               \
                    for (; end - i > LANES(T); i += LANES(T)) {                                           \
                        __builtin_prefetch(upcoming + i, 0, 2);                                           \
                        sum += LOAD(In, T, in + i);                                                       \
                    }                                                                                     \
                    sums[k] = sum + T##_padded(LOAD(In, T, in + i), kept[end - i], padding[end - i]);     \
                }                                                                                         \
                i = end;                                                                                  \
            }                                                                                             \
            store_##T##_##Out(totals + j, start + T##_totals(sums));                                      \
        }                                                                                                 \
        return count;                                                                                     \
    }

#define DEFINE_SEGMENTS_LOOP(In, T)                                                              \
    static void segments_##In##_##T(NO_CONTEXT, const struct segment_list *list)                 \
    {                                                                                            \
        T start = T##_kept(list->init);                                                          \
        size_t done = fold_segments_##In##_##T(list, segments_with_room(list, LANES(T)), start); \
        segments_singly_##In##_##T(list, done, start);                                           \
    }

/* How many segments are followed by that many elements or more. */
static size_t segments_with_room(const struct segment_list *list, size_t room)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list->bounds[middle + 1] + room <= list->bounds[list->count])
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
