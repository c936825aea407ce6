/* The part of sums.h for short segments. Its loops go from In through T to Out. */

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
            __builtin_prefetch(list->upcoming_offsets + j, 0, 2);                                         \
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

/* Here too each segment starts a vector. What that writes past the end, the segments after it overwrite. */
#define DEFINE_SCAN_SEGMENTS(In, T, Out)                                                                   \
    TARGET ALWAYS_INLINE void scan_each_##In##_##T(const struct segment_list *list, size_t count, T start, \
                                                   T empty, bool exclusive, Out *totals)                   \
    {                                                                                                      \
        const In *in = list->in, *upcoming = list->upcoming;                                               \
        const uint32_t *ends = list->bounds + 1;                                                           \
        const uint64_t *upcoming_offsets = list->upcoming_offsets;                                         \
        Out *out = list->out;                                                                              \
        T##_vector starts = T##_everywhere(start), empties = T##_everywhere(empty);                        \
        for (size_t j = 0, i = list->bounds[0]; j < count; j++) {                                          \
            size_t end = ends[j];                                                                          \
            __builtin_prefetch(upcoming_offsets + j, 0, 2);                                                \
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

/* T_sums, from each head on. `heads` is all ones in a lane that has one, and then in those that follow it. */
#define SUM_SINCE_HEADS(T, Bits, v, heads, n)                                                      \
    if (LANES(T) > (n)) {                                                                          \
        T##_vector zeros = T##_everywhere(T##_zero);                                               \
        v += T##_chosen(heads, zeros, SHUFFLE(Bits, v, zeros, END_OF_LOWER_HALF, (n) % LANES(T))); \
        heads |= SHUFFLE(Bits, heads, heads, END_OF_LOWER_HALF_OR_OWN, (n) % LANES(T));            \
    }
#define END_OF_LOWER_HALF_OR_OWN(i, lanes, n) ((i) & (n) ? ((i) | ((n)-1)) - (n) : (i))

#define DEFINE_SEGMENTED_SUMS(T, Bits)                                                          \
    TARGET static inline T##_vector T##_chosen(Bits##_vector which, T##_vector a, T##_vector b) \
    {                                                                                           \
        return (T##_vector)(((Bits##_vector)a & which) | ((Bits##_vector)b & ~which));          \
    }                                                                                           \
    typedef Bits##_vector T##_mask;                                                             \
    /* Flags are 0 or 1. */                                                                     \
    TARGET static inline T##_mask T##_mask_of(const u8 *flags)                                  \
    {                                                                                           \
        return -(T##_mask)widen_u8_##Bits(flags);                                               \
    }                                                                                           \
    TARGET ALWAYS_INLINE T##_vector T##_sums_since(T##_vector v, T##_mask *heads)               \
    {                                                                                           \
        SUM_SINCE_HEADS(T, Bits, v, *heads, 1)                                                  \
        SUM_SINCE_HEADS(T, Bits, v, *heads, 2)                                                  \
        SUM_SINCE_HEADS(T, Bits, v, *heads, 4)                                                  \
        SUM_SINCE_HEADS(T, Bits, v, *heads, 8)                                                  \
        return v;                                                                               \
    }
DEFINE_SEGMENTED_SUMS(u32, u32)
DEFINE_SEGMENTED_SUMS(u64, u64)
DEFINE_SEGMENTED_SUMS(f64, u64)

/* Segments so short that several share a vector. A block of elements at a time has its heads flagged, so an
 * empty segment costs one store. It too writes past the end. */
enum { FLAGGED_BLOCK = 1024 };
#define MOST_FLAGGED_LENGTH(T) (LANES(T) / 4 + 1) /* on average */

#define DEFINE_SCAN_FLAGGED(In, T, Out)                                                                      \
    TARGET static void scan_flagged_##In##_##T(const struct segment_list *list, size_t count, T start,       \
                                               T empty)                                                      \
    {                                                                                                        \
        const In *in = list->in, *upcoming = list->upcoming;                                                 \
        const uint32_t *bounds = list->bounds;                                                               \
        Out *out = list->out, *totals = list->totals;                                                        \
        bool exclusive = list->exclusive;                                                                    \
        T##_vector starts = T##_everywhere(start), empties = T##_everywhere(empty), latest = starts,         \
                   before = starts;                                                                          \
        size_t ended = 0;                                                                                    \
        for (size_t j = 0, first = bounds[0]; first < bounds[count]; first += FLAGGED_BLOCK) {               \
            _Alignas(VECTOR_BYTES) u8 flags[FLAGGED_BLOCK] = {0};                                            \
            T results[FLAGGED_BLOCK];                                                                        \
            size_t end = min_u64(first + FLAGGED_BLOCK, bounds[count]);                                      \
            j = flag_heads(list, j, count, first, end, flags);                                               \
            for (size_t i = first; i < end; i += LANES(T)) {                                                 \
                T##_mask heads = T##_mask_of(flags + (i - first)), since = heads;                            \
                T##_vector sums = T##_sums_since(LOAD(In, T, in + i), &since), earlier = latest;             \
                latest = T##_chosen(since, starts, before) + sums;                                           \
                /* The last of those, without the wait for a shuffle. */                                     \
                before = T##_chosen((T##_mask)T##_last((T##_vector)since), starts, before) + T##_last(sums); \
                __builtin_prefetch(upcoming + i, 0, 2);                                                      \
                store_##T##_##Out(                                                                           \
                    out + i, exclusive ? T##_chosen(heads, empties, T##_delayed(earlier, latest)) : latest); \
                if (totals)                                                                                  \
                    store_##T##_##T(results + (i - first), latest);                                          \
            }                                                                                                \
            for (; totals && ended < count && bounds[ended + 1] <= end; ended++)                             \
                totals[ended] = CONVERT(                                                                     \
                    T, Out,                                                                                  \
                    bounds[ended] < bounds[ended + 1] ? results[bounds[ended + 1] - 1 - first] : empty);     \
        }                                                                                                    \
        for (; totals && ended < count; ended++)                                                             \
            totals[ended] = CONVERT(T, Out, empty);                                                          \
    }

#define DEFINE_SEGMENTS_LOOP(In, T)                                                            \
    static void segments_##In##_##T(NO_CONTEXT, const struct segment_list *list)               \
    {                                                                                          \
        T start = T##_kept(list->init), empty = list->init->has_value ? start : 0;             \
        size_t done = segments_with_room(list, LANES(T));                                      \
        if (list->out && list->bounds[done] - list->bounds[0] < done * MOST_FLAGGED_LENGTH(T)) \
            scan_flagged_##In##_##T(list, done, start, empty);                                 \
        else if (list->out)                                                                    \
            scan_segments_##In##_##T(list, done, start, empty);                                \
        else                                                                                   \
            done = fold_segments_##In##_##T(list, done, start);                                \
        segments_singly_##In##_##T(list, done, start, empty);                                  \
    }

/* Flags where segments begin, from number `j` on and among elements `first` to `end` - 1. Returns the next.
 */
static size_t flag_heads(const struct segment_list *list, size_t j, size_t count, size_t first, size_t end,
                         u8 *restrict flags)
{
    enum { TOGETHER = CACHE_LINE / sizeof(uint64_t) };
    const uint32_t *bounds = list->bounds;
    const uint64_t *upcoming = list->upcoming_offsets;
    for (; j + TOGETHER <= count && bounds[j + TOGETHER - 1] < end; j += TOGETHER) {
        __builtin_prefetch(upcoming + j, 0, 2);
        UNROLL
        for (size_t k = 0; k < TOGETHER; k++)
            flags[bounds[j + k] - first] = 1;
    }
    for (; bounds[j] < end; j++)
        flags[bounds[j] - first] = 1;
    return j;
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
