/* The part of sums.h for columns. Its loops go from In through T to Out. */

#define ROW(Type, rows, pitch, r) ((Type *)((char *)(rows) + (int64_t)(r) * (pitch)))

/* A few rows at a time, so that the accumulators are seldom loaded and stored. */
#define DEFINE_ADD_ROWS(In, T, Out)                                                                      \
    TARGET ALWAYS_INLINE void add_rows_##In##_##T(const struct block *b, size_t first, size_t rows,      \
                                                  T *running, bool is_top, bool scans)                   \
    {                                                                                                    \
        const In *in = ROW(In, b->in, b->in_pitch, first);                                               \
        Out *out = scans ? ROW(Out, b->out, b->out_pitch, first) : NULL;                                 \
        size_t i = 0;                                                                                    \
        for (; i + LANES(T) <= b->width; i += LANES(T)) {                                                \
            T##_vector sum = is_top ? T##_everywhere(T##_zero) : widen_##T##_##T(running + i);           \
            T##_vector earlier = is_top ? (T##_vector){0} : sum;                                         \
            UNROLL                                                                                       \
            for (size_t r = 0; r < rows; r++, earlier = sum) {                                           \
                sum += LOAD(In, T, ROW(In, in, b->in_pitch, r) + i);                                     \
                if (scans)                                                                               \
                    store_##T##_##Out(ROW(Out, out, b->out_pitch, r) + i, b->exclusive ? earlier : sum); \
            }                                                                                            \
            store_##T##_##T(running + i, sum);                                                           \
        }                                                                                                \
        for (; i < b->width; i++) {                                                                      \
            T sum = is_top ? T##_zero : running[i], earlier = is_top ? 0 : sum;                          \
            for (size_t r = 0; r < rows; r++, earlier = sum) {                                           \
                sum = sum_##T##_combine(sum, CONVERT(In, T, ROW(In, in, b->in_pitch, r)[i]));            \
                if (scans)                                                                               \
                    ROW(Out, out, b->out_pitch, r)[i] = CONVERT(T, Out, b->exclusive ? earlier : sum);   \
            }                                                                                            \
            running[i] = sum;                                                                            \
        }                                                                                                \
    }

#define DEFINE_COLUMNS_LOOP(In, T)                                                             \
    TARGET static void columns_##In##_##T(NO_CONTEXT, const struct block *block)               \
    {                                                                                          \
        const struct block b = *block;                                                         \
        for (size_t slab = 0; slab < b.slabs; slab++)                                          \
            for (size_t r = 0; r < b.rows; r += BLOCK_ROW_GROUP) {                             \
                T *running = (T *)b.running + slab * b.width;                                  \
                size_t first = slab * b.rows + r, rows = min_u64(BLOCK_ROW_GROUP, b.rows - r); \
                bool is_top = r == 0 && !b.has_value;                                          \
                if (is_top || rows < BLOCK_ROW_GROUP)                                          \
                    add_rows_##In##_##T(&b, first, rows, running, is_top, b.out);              \
                else if (b.out)                                                                \
                    add_rows_##In##_##T(&b, first, BLOCK_ROW_GROUP, running, false, true);     \
                else                                                                           \
                    add_rows_##In##_##T(&b, first, BLOCK_ROW_GROUP, running, false, false);    \
            }                                                                                  \
    }
