/* The jobs in device memory, with their targets on an H100. The CPU engine borrows their shapes. */
#include "tests/bench/moves.h"

#define SUMS(kind, in, out, elements) SCAND_##kind, SUM, SCAND_##in, SCAND_##out, .count = (elements)
#define EXACT .flags = SCAND_EXACT
#define SEGMENTS(kind, by, each) SUMS(kind, F32, F32, 1 << 28), .cut = BY_##by, .length = (each)
#define ALONG(kind, along, ...)                                               \
    SUMS(kind, F32, F32, 1 << 26), .axis = (along), .extents = {__VA_ARGS__}, \
                                   .rank = COUNT_OF(((int[]){__VA_ARGS__}))

/* Targets are {share of copy, speed-up over the rival}. */
const struct row_spec row_specs[] = {
    {"A1", "2^28 i32", {SUMS(SCAN, I32, I32, 1 << 28)}, {0.92, 0}},
    {"A1", "2^28 f32", {SUMS(SCAN, F32, F32, 1 << 28)}, {0.92, 0}},
    {"A2", "2^28 i64", {SUMS(SCAN, I64, I64, 1 << 28)}, {0.92, 0}},
    {"A2", "2^28 f64", {SUMS(SCAN, F64, F64, 1 << 28)}, {0.92, 0}},
    {"A3", "2^28 u8 into i32", {SUMS(SCAN, U8, I32, 1 << 28)}, {0.85, 0}},
    {"A4", "2^28 f32", {SUMS(REDUCE, F32, F32, 1 << 28)}, {0, 0.98}},
    {"A5", "2^16 i32", {SUMS(SCAN, I32, I32, 1 << 16)}, {0, 1}},
    {"A5", "2^20 i32", {SUMS(SCAN, I32, I32, 1 << 20)}, {0, 1}},
    {"A5", "2^24 i32", {SUMS(SCAN, I32, I32, 1 << 24)}, {0, 1}},

    {"B1", "by offsets, 4", {SEGMENTS(REDUCE, OFFSETS, 4)}, {0.75, 0.95}},
    {"B1", "by offsets, 32", {SEGMENTS(REDUCE, OFFSETS, 32)}, {0.75, 0.95}},
    {"B1", "by offsets, 1000", {SEGMENTS(REDUCE, OFFSETS, 1000)}, {0.75, 0.95}},
    {"B1", "by offsets, 2^20", {SEGMENTS(REDUCE, OFFSETS, 1 << 20)}, {0.75, 0.95}},
    {"B1", "by offsets, 2^26", {SEGMENTS(REDUCE, OFFSETS, 1 << 26)}, {0.75, 0.95}},
    {"B1", "by offsets, power law", {SEGMENTS(REDUCE, OFFSETS, POWER_LAW)}, {0.75, 0.95}},

    {"B2", "by offsets, 4", {SEGMENTS(SCAN, OFFSETS, 4)}, {0.75, 0.95}},
    {"B2", "by offsets, 32", {SEGMENTS(SCAN, OFFSETS, 32)}, {0.75, 0.95}},
    {"B2", "by offsets, 1000", {SEGMENTS(SCAN, OFFSETS, 1000)}, {0.75, 0.95}},
    {"B2", "by offsets, 2^20", {SEGMENTS(SCAN, OFFSETS, 1 << 20)}, {0.75, 0.95}},
    {"B2", "by offsets, 2^26", {SEGMENTS(SCAN, OFFSETS, 1 << 26)}, {0.75, 0.95}},
    {"B2", "by offsets, power law", {SEGMENTS(SCAN, OFFSETS, POWER_LAW)}, {0.75, 0.95}},

    {"B3", "by key, 4", {SEGMENTS(SCAN, KEYS, 4)}, {0.90, 0}},
    {"B3", "by key, 4", {SEGMENTS(REDUCE, KEYS, 4)}, {0.80, 0}},
    {"B3", "by key, 1000", {SEGMENTS(SCAN, KEYS, 1000)}, {0.90, 0}},
    {"B3", "by key, 1000", {SEGMENTS(REDUCE, KEYS, 1000)}, {0.80, 0}},

    {"C1", "8192x8192, axis 1", {ALONG(SCAN, 1, 8192, 8192)}, {0.80, 0}},
    {"C1", "2^22x16, axis 1", {ALONG(SCAN, 1, 1 << 22, 16)}, {0.80, 0}},
    {"C1", "16x2^22, axis 1", {ALONG(SCAN, 1, 16, 1 << 22)}, {0.80, 0}},
    {"C1", "8192x8192, axis 1", {ALONG(REDUCE, 1, 8192, 8192)}, {0.70, 0}},
    {"C1", "2^22x16, axis 1", {ALONG(REDUCE, 1, 1 << 22, 16)}, {0.70, 0}},
    {"C1", "16x2^22, axis 1", {ALONG(REDUCE, 1, 16, 1 << 22)}, {0.70, 0}},

    {"C2", "8192x8192, axis 0", {ALONG(SCAN, 0, 8192, 8192)}, {0.70, 1}},
    {"C2", "2^22x16, axis 0", {ALONG(SCAN, 0, 1 << 22, 16)}, {0.70, 1}},
    {"C2", "16x2^22, axis 0", {ALONG(SCAN, 0, 16, 1 << 22)}, {0.70, 1}},
    {"C2", "64x1024x1024, axis 1", {ALONG(SCAN, 1, 64, 1024, 1024)}, {0.70, 1}},
    {"C2", "8192x8192, axis 0", {ALONG(REDUCE, 0, 8192, 8192)}, {0.70, 0}},
    {"C2", "2^22x16, axis 0", {ALONG(REDUCE, 0, 1 << 22, 16)}, {0.70, 0}},
    {"C2", "16x2^22, axis 0", {ALONG(REDUCE, 0, 16, 1 << 22)}, {0.70, 0}},
    {"C2", "64x1024x1024, axis 1", {ALONG(REDUCE, 1, 64, 1024, 1024)}, {0.70, 0}},

    {"K1", "exact, 2^28 f32", {SUMS(SCAN, F32, F32, 1 << 28), EXACT}, {0.70, 0}},
    {"K1", "exact, 2^28 f64", {SUMS(SCAN, F64, F64, 1 << 28), EXACT}, {0.70, 0}},
    {"K1", "exact, 2^28 f32", {SUMS(REDUCE, F32, F32, 1 << 28), EXACT}, {0.88, 0}},
    {0},
};

/* After the kind come its detail and the words in an element. */
const struct move_spec move_specs[] = {
    {"G1", "select u32 by a test, 1%", &select_by_test, 1, 1, {0.92, 0}},
    {"G1", "select u32 by a test, 50%", &select_by_test, 50, 1, {0.92, 0}},
    {"G1", "select u32 by a test, 99%", &select_by_test, 99, 1, {0.92, 0}},
    {"G1", "select u32 by a mask, 1%", &select_by_mask, 1, 1, {0.92, 0}},
    {"G1", "select u32 by a mask, 50%", &select_by_mask, 50, 1, {0.92, 0}},
    {"G1", "select u32 by a mask, 99%", &select_by_mask, 99, 1, {0.92, 0}},

    {"G2", "select 32-byte records, 1%", &select_by_mask, 1, 8, {0.85, 0}},
    {"G2", "select 32-byte records, 50%", &select_by_mask, 50, 8, {0.85, 0}},
    {"G2", "select 32-byte records, 99%", &select_by_mask, 99, 8, {0.85, 0}},
    {"G2", "partition u32, 50%", &partition_by_mask, 50, 1, {0.85, 0}},

    {"G3", "repeat u32, 0 to 2 times", &repeat_by_offsets, ZERO_TO_TWO, 1, {0.75, 1}},
    {"G3", "repeat u32, 4 times", &repeat_by_offsets, 4, 1, {0.75, 1}},
    {"G3", "repeat u32, 1000 times", &repeat_by_offsets, 1000, 1, {0.75, 1}},
    {"G3", "repeat u32, power law", &repeat_by_offsets, POWER_LAW, 1, {0.75, 1}},

    {"G4", "dot product of f32", &dot_product, .target = {0.95, 0}},
    {"G4", "h = a*h + b, axis 1", &recurrence, .target = {0.80, 0}},

    {"G5", "CSR f64, 27-point stencil", &sparse_product, STENCIL, .target = {0, 0.9}},
    {"G5", "CSR f64, power-law rows", &sparse_product, POWER_LAW, .target = {0, 0.9}},

    {"H1", "count by 2^8 groups", &group_count, 1 << 8, 1, {0.85, 0}},
    {"H1", "count by 2^12 groups", &group_count, 1 << 12, 1, {0.60, 0}},
    {"H1", "count by 2^16 groups", &group_count, 1 << 16, 1, {0.12, 0}},

    {"H2", "group job, 2^8 groups", &group_sort, 1 << 8, 1, {0, 1}},
    {"H2", "group job, 2^16 groups", &group_sort, 1 << 16, 1, {0, 1}},
    {"H2", "group job, 2^20 groups", &group_sort, 1 << 20, 1, {0, 1}},

    {"H3", "f32 sums by 2^8 groups", &group_sum, 1 << 8, 1, {0.25, 0}},
    {"H3", "f32 sums by 2^16 groups", &group_sum, 1 << 16, 1, {0.12, 0}},
    {"H3", "f32 sums by 2^20 groups", &group_sum, 1 << 20, 1, {0.10, 0}},

    {"H5", "f32 scan by 2^8 groups", &group_scan, 1 << 8, .words = 1},
    {"H5", "f32 scan by 2^16 groups", &group_scan, 1 << 16, .words = 1},

    {"H6", "scan by heads, axis 0", &columns_by_heads, .detail = 0},
    {"H6", "reduce by offsets, axis 0", &lines_by_offsets, .detail = 0},
    {"H6", "reduce by offsets, axis 1", &lines_by_offsets, .detail = 1},
    {0},
};
