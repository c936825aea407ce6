/* The binary interface as released, on which compiled programs rely. A release adds rows, and never changes
 * one. library_build.c checks that no function or constant of the header is missing here. */
#include <dlfcn.h>

#include "tests/support/test.h"

#define CONSTANT(name, value) (void)CHECK((name) == (value), #name " is %d", name)
#define FROZEN(type, size) (void)CHECK(sizeof(type) == (size), #type " has %zu bytes", sizeof(type))
#define GROWING(type, size) (void)CHECK(sizeof(type) >= (size), #type " has %zu bytes", sizeof(type))
#define FIELD(type, name, offset, size)                                                              \
    (void)CHECK(offsetof(type, name) == (offset) && sizeof(__typeof__(((type *)0)->name)) == (size), \
                #type "." #name " has changed")
#define FUNCTION(result, name, ...)                                                    \
    (void)CHECK(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)) && \
                    dlvsym(library, #name, node),                                      \
                #name " has changed its type, or is not in %s", node)

TEST(constants_keep_their_values)
{
    CONSTANT(SCAND_ERR_INVALID, -1);
    CONSTANT(SCAND_ERR_NO_MEMORY, -2);
    CONSTANT(SCAND_ERR_SYSTEM, -3);
    CONSTANT(SCAND_ERR_NO_DAEMON, -4);
    CONSTANT(SCAND_ERR_LOST, -5);
    CONSTANT(SCAND_ERR_PROTOCOL, -6);
    CONSTANT(SCAND_ERR_LIMIT, -7);
    CONSTANT(SCAND_ERR_NO_GPU, -8);
    CONSTANT(SCAND_ERR_GPU, -9);
    CONSTANT(SCAND_ERR_CANCELLED, -10);
    CONSTANT(SCAND_ERR_UNTRUSTED, -11);
    CONSTANT(SCAND_BOOL, 1);
    CONSTANT(SCAND_I8, 2);
    CONSTANT(SCAND_I16, 3);
    CONSTANT(SCAND_I32, 4);
    CONSTANT(SCAND_I64, 5);
    CONSTANT(SCAND_U8, 6);
    CONSTANT(SCAND_U16, 7);
    CONSTANT(SCAND_U32, 8);
    CONSTANT(SCAND_U64, 9);
    CONSTANT(SCAND_F16, 10);
    CONSTANT(SCAND_BF16, 11);
    CONSTANT(SCAND_F32, 12);
    CONSTANT(SCAND_F64, 13);
    CONSTANT(SCAND_C64, 14);
    CONSTANT(SCAND_C128, 15);
    CONSTANT(SCAND_OP_INPUT, 0);
    CONSTANT(SCAND_OP_ACCUMULATOR, 1);
    CONSTANT(SCAND_OP_OUTPUT, 2);
    CONSTANT(SCAND_HOST, 0);
    CONSTANT(SCAND_DEVICE, 16);
    CONSTANT(SCAND_MAPPABLE, 17);
    CONSTANT(SCAND_SCAN, 0);
    CONSTANT(SCAND_REDUCE, 1);
    CONSTANT(SCAND_COPY, 2);
    CONSTANT(SCAND_SELECT, 3);
    CONSTANT(SCAND_REPEAT, 4);
    CONSTANT(SCAND_GROUP, 5);
    CONSTANT(SCAND_EXCLUSIVE, 256);
    CONSTANT(SCAND_REVERSE, 512);
    CONSTANT(SCAND_SKIP_NAN, 1024);
    CONSTANT(SCAND_LINKED, 2048);
    CONSTANT(SCAND_EXACT, 4096);
    CONSTANT(SCAND_ENGINE_AUTO, 0);
    CONSTANT(SCAND_ENGINE_CPU, 1);
    CONSTANT(SCAND_ENGINE_GPU, 2);
    CONSTANT(SCAND_MAX_RANK, 8);
    CONSTANT(SCAND_MAX_FIELDS, 16);
}

TEST(structs_keep_their_layouts)
{
    if (sizeof(void *) != 8)
        test_skip("the layouts are those of 64-bit machines");

    FROZEN(scand_error, 256);
    FIELD(scand_error, code, 0, 4);
    FIELD(scand_error, message, 4, 252);

    FROZEN(scand_field, 16);
    FIELD(scand_field, path, 0, 8);
    FIELD(scand_field, type, 8, 4);
    FIELD(scand_field, offset, 12, 4);

    GROWING(scand_layout, 24);
    FIELD(scand_layout, size, 0, 4);
    FIELD(scand_layout, alignment, 4, 4);
    FIELD(scand_layout, type, 8, 4);
    FIELD(scand_layout, field_count, 12, 4);
    FIELD(scand_layout, fields, 16, 8);

    FROZEN(scand_array, 32);
    FIELD(scand_array, buffer, 0, 8);
    FIELD(scand_array, offset, 8, 8);
    FIELD(scand_array, strides, 16, 8);
    FIELD(scand_array, type, 24, 4);
    FIELD(scand_array, reserved, 28, 4);

    FROZEN(scand_field_array, 72);
    FIELD(scand_field_array, array, 0, 32);
    FIELD(scand_field_array, index, 32, 32);
    FIELD(scand_field_array, length, 64, 8);

    FROZEN(scand_carry, 136);
    FIELD(scand_carry, has_value, 0, 8);
    FIELD(scand_carry, accumulator, 8, 128);

    GROWING(scand_job, 432);
    FIELD(scand_job, tag, 0, 8);
    FIELD(scand_job, op, 8, 8);
    FIELD(scand_job, in, 16, 32);
    FIELD(scand_job, out, 48, 32);
    FIELD(scand_job, totals, 80, 32);
    FIELD(scand_job, extents, 112, 64);
    FIELD(scand_job, rank, 176, 4);
    FIELD(scand_job, axis, 180, 4);
    FIELD(scand_job, kind, 184, 4);
    FIELD(scand_job, flags, 188, 4);
    FIELD(scand_job, acc_type, 192, 4);
    FIELD(scand_job, engine, 196, 4);
    FIELD(scand_job, init, 200, 8);
    FIELD(scand_job, init_type, 208, 4);
    FIELD(scand_job, carry_count, 212, 4);
    FIELD(scand_job, carries, 216, 32);
    FIELD(scand_job, carry_out, 248, 32);
    FIELD(scand_job, first_index, 280, 8);
    FIELD(scand_job, segment_length, 288, 8);
    FIELD(scand_job, offsets, 296, 32);
    FIELD(scand_job, heads, 328, 32);
    FIELD(scand_job, keys, 360, 32);
    FIELD(scand_job, segment_count, 392, 8);
    FIELD(scand_job, run_keys, 400, 32);
    GROWING(scand_job, 816);
    FIELD(scand_job, in_index, 432, 32);
    FIELD(scand_job, out_index, 464, 32);
    FIELD(scand_job, in_length, 496, 8);
    FIELD(scand_job, out_length, 504, 8);
    FIELD(scand_job, in_fields, 512, 8);
    FIELD(scand_job, out_fields, 520, 8);
    FIELD(scand_job, in_field_count, 528, 4);
    FIELD(scand_job, out_field_count, 532, 4);
    FIELD(scand_job, record_size, 536, 8);
    FIELD(scand_job, mask, 544, 32);
    FIELD(scand_job, others, 576, 32);
    FIELD(scand_job, positions, 608, 32);
    FIELD(scand_job, kept_count, 640, 32);
    FIELD(scand_job, room, 672, 8);
    FIELD(scand_job, others_room, 680, 8);
    FIELD(scand_job, groups, 688, 32);
    FIELD(scand_job, order, 720, 32);
    FIELD(scand_job, group_offsets, 752, 32);
    FIELD(scand_job, inits, 784, 32);

    GROWING(scand_result, 288);
    FIELD(scand_result, tag, 0, 8);
    FIELD(scand_result, segments, 8, 8);
    FIELD(scand_result, engine_ns, 16, 8);
    FIELD(scand_result, engine, 24, 4);
    FIELD(scand_result, reserved, 28, 4);
    FIELD(scand_result, error, 32, 256);
}

TEST(functions_keep_their_types_and_versions)
{
    void *library = dlopen(test_build_path("lib/libscand.so"), RTLD_NOW);
    REQUIRE(library);

    const char *node = "SCAND_0.1";
    FUNCTION(const char *, scand_version, void);
    FUNCTION(size_t, scand_type_size, uint32_t);
    FUNCTION(const char *, scand_type_name, uint32_t);
    FUNCTION(const scand_op *, scand_op_named, const char *);
    FUNCTION(const char *, scand_op_name, const scand_op *);
    FUNCTION(int, scand_connect, const char *, scand_client **, scand_error *);
    FUNCTION(int, scand_reconnect, scand_client *, scand_error *);
    FUNCTION(void, scand_disconnect, scand_client *);
    FUNCTION(const char *, scand_gpu_name, scand_client *);
    FUNCTION(int, scand_op_create, scand_client *, const char *, const char *, size_t, scand_op **,
             scand_error *);
    FUNCTION(int, scand_op_load, scand_client *, const char *, scand_op **, scand_error *);
    FUNCTION(void, scand_op_destroy, scand_op *);
    FUNCTION(const scand_layout *, scand_op_layout, const scand_op *, uint32_t);
    FUNCTION(int, scand_op_has_identity, const scand_op *);
    FUNCTION(uint64_t, scand_op_fingerprint, const scand_op *);
    FUNCTION(int, scand_buffer_create, scand_client *, uint32_t, uint64_t, scand_buffer **, scand_error *);
    FUNCTION(void *, scand_buffer_data, scand_buffer *);
    FUNCTION(int, scand_buffer_map, scand_buffer *, void **, scand_error *);
    FUNCTION(uint64_t, scand_buffer_size, const scand_buffer *);
    FUNCTION(void, scand_buffer_destroy, scand_buffer *);
    FUNCTION(int, scand_buffer_borrow, scand_client *, uint64_t, scand_buffer **, scand_error *);
    FUNCTION(void, scand_buffer_return, scand_buffer *);
    FUNCTION(void *, scand_alloc, scand_client *, size_t, scand_error *);
    FUNCTION(void, scand_free, void *);
    FUNCTION(scand_array, scand_array_at, const void *, uint32_t);
    FUNCTION(int, scand_submit_sized, scand_client *, const scand_job *, int, size_t, scand_error *);
    FUNCTION(int, scand_reap_sized, scand_client *, scand_result *, int, size_t, int, scand_error *);
    FUNCTION(int, scand_run_sized, scand_client *, const scand_job *, size_t, scand_result *, size_t,
             scand_error *);
    FUNCTION(int, scand_cancel, scand_client *, uint64_t, scand_error *);
    FUNCTION(int, scand_fd, scand_client *);
    FUNCTION(int, scand_scan_array, scand_client *, const scand_op *, const void *, uint32_t, void *,
             uint32_t, uint64_t, scand_error *);
    FUNCTION(int, scand_reduce_array, scand_client *, const scand_op *, const void *, uint32_t, void *,
             uint32_t, uint64_t, scand_error *);

    node = "SCAND_0.2";
    FUNCTION(int64_t, scand_compress_array, scand_client *, const void *, uint64_t, const void *, uint32_t,
             void *, uint64_t, size_t, scand_error *);
    FUNCTION(int, scand_gather_array, scand_client *, const void *, uint64_t, const void *, uint32_t, void *,
             uint64_t, size_t, scand_error *);
    FUNCTION(int, scand_scatter_array, scand_client *, const void *, uint64_t, const void *, uint32_t, void *,
             uint64_t, size_t, scand_error *);
    FUNCTION(int, scand_repeat_array, scand_client *, const void *, uint64_t, const void *, uint32_t, void *,
             uint64_t, size_t, scand_error *);
    FUNCTION(int, scand_scan_by_group_array, scand_client *, const scand_op *, const void *, uint32_t,
             const void *, uint32_t, uint64_t, void *, uint32_t, uint64_t, scand_error *);
    FUNCTION(int, scand_reduce_by_group_array, scand_client *, const scand_op *, const void *, uint32_t,
             const void *, uint32_t, uint64_t, void *, uint32_t, uint64_t, scand_error *);
    FUNCTION(int, scand_group_array, scand_client *, const void *, uint32_t, uint64_t, void *, uint32_t,
             void *, uint32_t, uint64_t, scand_error *);
    FUNCTION(int, scand_buffer_lend, scand_client *, const void *, uint64_t, scand_buffer **, uint64_t *,
             scand_error *);
    FUNCTION(void *, scand_device_alloc, scand_client *, size_t, scand_error *);
    FUNCTION(void *, scand_torch_alloc, size_t, int, void *);
    FUNCTION(void, scand_torch_free, void *, size_t, int, void *);
    FUNCTION(int, scand_enqueue_sized, scand_client *, const scand_job *, size_t, void *, scand_error *);
    dlclose(library);
}
