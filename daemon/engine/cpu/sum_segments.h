/* The part of sums.h for short segments; the shortest go to flagged_lanes.h. Its loops go from In through T
 * to Out. */

/* Segments too near the end for a vector to reach past them, from number `j` on. */
#define DEFINE_SEGMENTS_SINGLY(In, T, Out)                                                              \
    static void segments_singly_##In##_##T(const struct segment_list *list, size_t j, T start, T empty) \
    {                                                                                                   \
        for (; j < list->count; j++) {                                                                  \
            T sum = start, latest = empty;                                                              \
            for (size_t i = list->bounds[j]; i < list->bounds[j + 1]; i++) {                            \
                sum = sum_##T##_combine(sum, CONVERT(In, T, ((const In *)list->in)[i]));                \
                if (list->out)                                                                          \
                    ((Out *)list->out)[i] = CONVERT(T, Out, list->exclusive ? latest : sum);            \
                latest = sum;                                                                           \
            }                                                                                           \
            if (list->totals)                                                                           \
                ((Out *)list->totals)[j] = CONVERT(T, Out, latest);                                     \
        }                                                                                               \
    }

/* Each segment starts a vector of its own, so a short one takes no branch that depends on its length. The
 * lanes are then added up for a vector's worth of segments at once. Returns how many it did. */
#define DEFINE_FOLD_SEGMENTS(In, T, Out)                                                                  \
    TARGET static size_t fold_segments_##In##_##T(const struct segment_list *list, size_t count, T start) \
    {                                                                                                     \
        const In *in = list->in, *upcoming = list->upcoming;                                              \
        const uint32_t *bounds = list->bounds;                                                            \
        const u8 *marks = list->upcoming_marks ? list->upcoming_marks : list->in;                         \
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
            UNROLL                                                                                        \
            for (size_t k = 0; k < LANES(T); k++) {                                                       \
                size_t end = bounds[j + k + 1];                                                           \
                if (k * LANES(T) * sizeof(In) % CACHE_LINE == 0)                                          \
                    __builtin_prefetch(upcoming + i, 0, 2);                                               \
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

/* Here too each segment starts a vector. What that writes past the end, the segments after it overwrite. */
#define DEFINE_SCAN_SEGMENTS(In, T, Out)                                                                   \
    TARGET ALWAYS_INLINE void scan_each_##In##_##T(const struct segment_list *list, size_t count, T start, \
                                                   T empty, bool exclusive, Out *totals)                   \
    {                                                                                                      \
        const In *in = list->in, *upcoming = list->upcoming;                                               \
        const uint32_t *ends = list->bounds + 1;                                                           \
        const u8 *marks = list->upcoming_marks ? list->upcoming_marks : list->in;                          \
        Out *out = list->out;                                                                              \
        T##_vector starts = T##_everywhere(start), empties = T##_everywhere(empty);                        \
        for (size_t j = 0, i = list->bounds[0]; j < count; j++) {                                          \
            size_t end = ends[j];                                                                          \
            __builtin_prefetch(marks + j * sizeof(u64), 0, 2);                                             \
            if (i == end && !totals)                                                                       \
                continue;                                                                                  \
            T##_vector sums = T##_sums(LOAD(In, T, in + i)), before = starts, latest = starts + sums;      \
            __builtin_prefetch(upcoming + i, 0, 2);                                                        \
            store_##T##_##Out(out + i, exclusive ? T##_delayed(empties, latest) : latest);                 \
            while (__builtin_expect(end - i > LANES(T), 0)) {                                              \
                T##_vector earlier = latest;                                                               \
                i += LANES(T);                                                                             \
                before += T##_last(sums);                                                                  \
                sums = T##_sums(LOAD(In, T, in + i));                                                      \
                latest = before + sums;                                                                    \
                __builtin_prefetch(upcoming + i, 0, 2);                                                    \
                store_##T##_##Out(out + i, exclusive ? T##_delayed(earlier, latest) : latest);             \
            }                                                                                              \
            if (totals) {                                                                                  \
                T so_far[LANES(T) + 1];                                                                    \
                so_far[0] = empty;                                                                         \
                store_##T##_##T(so_far + 1, latest);                                                       \
                totals[j] = CONVERT(T, Out, so_far[end - i]);                                              \
            }                                                                                              \
            i = end;                                                                                       \
        }                                                                                                  \
    }                                                                                                      \
    TARGET static void scan_segments_##In##_##T(const struct segment_list *list, size_t count, T start,    \
                                                T empty)                                                   \
    {                                                                                                      \
        if (list->exclusive || list->totals)                                                               \
            scan_each_##In##_##T(list, count, start, empty, list->exclusive, list->totals);                \
        else                                                                                               \
            scan_each_##In##_##T(list, count, start, empty, false, NULL);                                  \
    }

#define DEFINE_SEGMENTS_LOOP(In, T)                                                \
    static void segments_##In##_##T(NO_CONTEXT, const struct segment_list *list)   \
    {                                                                              \
        T start = T##_kept(list->init), empty = list->init->has_value ? start : 0; \
        size_t done = segments_with_room(list, LANES(T));                          \
        if (list->out)                                                             \
            scan_segments_##In##_##T(list, done, start, empty);                    \
        else                                                                       \
            done = fold_segments_##In##_##T(list, done, start);                    \
        segments_singly_##In##_##T(list, done, start, empty);                      \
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
