/* The part of sums.h for columns. Its loops go from In through T to Out. */

#define ROW(Type, rows, pitch, r) ((Type *)((char *)(rows) + (int64_t)(r) * (pitch)))

/* What becomes of some rows of a slab. Where these are constants, the loop is specialised. */
struct row_group {
    size_t first, count;
    bool is_top; /* `sums` have no values yet */
    bool scans;
    bool nests, is_bottom; /* results are the block's `running` + `sums`, and the last of them replaces it */
};

/* A few rows at a time, so that the accumulators are seldom loaded and stored. */
#define DEFINE_ADD_ROWS(In, T, Out)                                                                         \
    TARGET ALWAYS_INLINE void add_rows_##In##_##T(const struct block *b, T *sums, struct row_group rows)    \
    {                                                                                                       \
        const In *in = ROW(In, b->in, b->in_pitch, rows.first);                                             \
        Out *out = rows.scans ? ROW(Out, b->out, b->out_pitch, rows.first) : NULL;                          \
        T *bases = b->running;                                                                              \
        size_t i = 0;                                                                                       \
        for (; i + LANES(T) <= b->width; i += LANES(T)) {                                                   \
            T##_vector sum = rows.is_top ? T##_everywhere(T##_zero) : widen_##T##_##T(sums + i);            \
            T##_vector base = rows.nests ? widen_##T##_##T(bases + i) : sum;                                \
            T##_vector result = rows.nests ? base + sum : rows.is_top ? (T##_vector){0} : sum;              \
            UNROLL                                                                                          \
            for (size_t r = 0; r < rows.count; r++) {                                                       \
                T##_vector earlier = result;                                                                \
                sum += LOAD(In, T, ROW(In, in, b->in_pitch, r) + i);                                        \
                result = rows.nests ? base + sum : sum;                                                     \
                if (rows.scans)                                                                             \
                    store_##T##_##Out(ROW(Out, out, b->out_pitch, r) + i, b->exclusive ? earlier : result); \
            }                                                                                               \
            store_##T##_##T((rows.is_bottom ? bases : sums) + i, rows.is_bottom ? result : sum);            \
        }                                                                                                   \
        for (; i < b->width; i++) {                                                                         \
            T sum = rows.is_top ? T##_zero : sums[i];                                                       \
            T result = rows.nests ? bases[i] + sum : rows.is_top ? 0 : sum;                                 \
            for (size_t r = 0; r < rows.count; r++) {                                                       \
                T earlier = result;                                                                         \
                sum = sum_##T##_combine(sum, CONVERT(In, T, ROW(In, in, b->in_pitch, r)[i]));               \
                result = rows.nests ? bases[i] + sum : sum;                                                 \
                if (rows.scans)                                                                             \
                    ROW(Out, out, b->out_pitch, r)[i] = CONVERT(T, Out, b->exclusive ? earlier : result);   \
            }                                                                                               \
            (rows.is_bottom ? bases : sums)[i] = rows.is_bottom ? result : sum;                             \
        }                                                                                                   \
    }

#define DEFINE_COLUMNS_LOOP(In, T)                                                                           \
    TARGET static void columns_##In##_##T(NO_CONTEXT, const struct block *block)                             \
    {                                                                                                        \
        const struct block b = *block;                                                                       \
        bool nests = ROUNDS(T) && b.own;                                                                     \
        for (size_t slab = 0; slab < b.slabs; slab++)                                                        \
            for (size_t r = 0; r < b.rows; r += BLOCK_ROW_GROUP) {                                           \
                T *sums = nests ? b.own : (T *)b.running + slab * b.width;                                   \
                size_t first = slab * b.rows + r, count = min_u64(BLOCK_ROW_GROUP, b.rows - r);              \
                bool is_top = r == 0 && (nests || !b.has_value), is_bottom = nests && r + count == b.rows;   \
                if (is_top || is_bottom || count < BLOCK_ROW_GROUP)                                          \
                    add_rows_##In##_##T(&b, sums,                                                            \
                                        (struct row_group){first, count, is_top, b.out, nests, is_bottom});  \
                else if (nests)                                                                              \
                    add_rows_##In##_##T(                                                                     \
                        &b, sums, (struct row_group){first, BLOCK_ROW_GROUP, .scans = true, .nests = true}); \
                else if (b.out)                                                                              \
                    add_rows_##In##_##T(&b, sums,                                                            \
                                        (struct row_group){first, BLOCK_ROW_GROUP, .scans = true});          \
                else                                                                                         \
                    add_rows_##In##_##T(&b, sums,                                                            \
                                        (struct row_group){first, BLOCK_ROW_GROUP, .scans = false});         \
            }                                                                                                \
    }
