! scand.h, name for name; it is the reference. Handles and addresses are type(c_ptr), and c_null_ptr is the default
! client. `err` is optional, strings are Fortran's, and an array of jobs or results carries its own length.
module scand_c_api
    use, intrinsic :: iso_c_binding
    implicit none
    private

    integer(c_int), parameter, public :: SCAND_ERR_INVALID = -1, SCAND_ERR_NO_MEMORY = -2, SCAND_ERR_SYSTEM = -3, &
        SCAND_ERR_NO_DAEMON = -4, SCAND_ERR_LOST = -5, SCAND_ERR_PROTOCOL = -6, SCAND_ERR_LIMIT = -7, &
        SCAND_ERR_NO_GPU = -8, SCAND_ERR_GPU = -9, SCAND_ERR_CANCELLED = -10, SCAND_ERR_UNTRUSTED = -11
    integer(c_int), parameter, public :: SCAND_BOOL = 1, SCAND_I8 = 2, SCAND_I16 = 3, SCAND_I32 = 4, SCAND_I64 = 5, &
        SCAND_U8 = 6, SCAND_U16 = 7, SCAND_U32 = 8, SCAND_U64 = 9, SCAND_F16 = 10, SCAND_BF16 = 11, SCAND_F32 = 12, &
        SCAND_F64 = 13, SCAND_C64 = 14, SCAND_C128 = 15
    integer(c_int), parameter, public :: SCAND_OP_INPUT = 0, SCAND_OP_ACCUMULATOR = 1, SCAND_OP_OUTPUT = 2
    integer(c_int), parameter, public :: SCAND_HOST = 0, SCAND_DEVICE = 16, SCAND_MAPPABLE = 17
    ! Fortran could not tell C's SCAND_SCAN from the subroutine scand_scan.
    integer(c_int), parameter, public :: SCAND_KIND_SCAN = 0, SCAND_KIND_REDUCE = 1, SCAND_KIND_COPY = 2, &
        SCAND_KIND_SELECT = 3, SCAND_KIND_REPEAT = 4, SCAND_KIND_GROUP = 5
    integer(c_int), parameter, public :: SCAND_EXCLUSIVE = 2**8, SCAND_REVERSE = 2**9, SCAND_SKIP_NAN = 2**10, &
        SCAND_LINKED = 2**11, SCAND_EXACT = 2**12
    integer(c_int), parameter, public :: SCAND_ENGINE_AUTO = 0, SCAND_ENGINE_CPU = 1, SCAND_ENGINE_GPU = 2
    integer(c_int), parameter, public :: SCAND_MAX_RANK = 8, SCAND_MAX_FIELDS = 16

    type, bind(c), public :: scand_error
        integer(c_int32_t) :: code = 0
        character(kind=c_char) :: message(252) = c_null_char
    end type

    type, bind(c), public :: scand_field
        type(c_ptr) :: path
        integer(c_int32_t) :: type, offset
    end type

    type, bind(c), public :: scand_layout
        integer(c_int32_t) :: size, alignment, type, field_count
        type(c_ptr) :: fields
    end type

    type, bind(c), public :: scand_array
        type(c_ptr) :: buffer = c_null_ptr
        integer(c_int64_t) :: offset = 0
        type(c_ptr) :: strides = c_null_ptr
        integer(c_int32_t) :: type = 0, reserved = 0
    end type

    type, bind(c), public :: scand_field_array
        type(scand_array) :: array = scand_array(), index = scand_array()
        integer(c_int64_t) :: length = 0
    end type

    type, bind(c), public :: scand_carry
        integer(c_int64_t) :: has_value = 0, accumulator(16) = 0
    end type

    type, bind(c), public :: scand_job
        integer(c_int64_t) :: tag = 0
        type(c_ptr) :: op = c_null_ptr
        type(scand_array) :: in = scand_array(), out = scand_array(), totals = scand_array()
        integer(c_int64_t) :: extents(SCAND_MAX_RANK) = 0
        integer(c_int32_t) :: rank = 0, axis = 0, kind = 0, flags = 0, acc_type = 0, engine = 0
        type(c_ptr) :: init = c_null_ptr
        integer(c_int32_t) :: init_type = 0, carry_count = 0
        type(scand_array) :: carries = scand_array(), carry_out = scand_array()
        integer(c_int64_t) :: first_index = 0, segment_length = 0
        type(scand_array) :: offsets = scand_array(), heads = scand_array(), keys = scand_array()
        integer(c_int64_t) :: segment_count = 0
        type(scand_array) :: run_keys = scand_array(), in_index = scand_array(), out_index = scand_array()
        integer(c_int64_t) :: in_length = 0, out_length = 0
        type(c_ptr) :: in_fields = c_null_ptr, out_fields = c_null_ptr
        integer(c_int32_t) :: in_field_count = 0, out_field_count = 0
        integer(c_int64_t) :: record_size = 0
        type(scand_array) :: mask = scand_array(), others = scand_array(), positions = scand_array(), &
            kept_count = scand_array()
        integer(c_int64_t) :: room = 0, others_room = 0
        type(scand_array) :: groups = scand_array(), order = scand_array(), group_offsets = scand_array(), &
            inits = scand_array()
    end type

    type, bind(c), public :: scand_result
        integer(c_int64_t) :: tag = 0, segments = 0, engine_ns = 0
        integer(c_int32_t) :: engine = 0, reserved = 0
        type(scand_error) :: error = scand_error()
    end type

    public :: scand_version, scand_message, scand_string, scand_type_size, scand_type_name
    public :: scand_connect, scand_reconnect, scand_disconnect, scand_gpu_name
    public :: scand_op_named, scand_op_name, scand_op_create, scand_op_load, scand_op_destroy, scand_op_layout, &
        scand_op_has_identity, scand_op_fingerprint
    public :: scand_buffer_create, scand_buffer_data, scand_buffer_map, scand_buffer_size, scand_buffer_destroy, &
        scand_buffer_borrow, scand_buffer_return, scand_alloc, scand_free
    public :: scand_buffer_lend, scand_device_alloc, scand_enqueue
    public :: scand_array_at, scand_submit, scand_reap, scand_run, scand_cancel, scand_fd, scand_scan_array, &
        scand_reduce_array, scand_compress_array, scand_gather_array, scand_scatter_array, scand_repeat_array, &
        scand_scan_by_group_array, scand_reduce_by_group_array, scand_group_array

    interface
        subroutine scand_disconnect(client) bind(c)
            import
            type(c_ptr), value :: client
        end subroutine

        subroutine scand_op_destroy(op) bind(c)
            import
            type(c_ptr), value :: op
        end subroutine

        subroutine scand_buffer_destroy(buffer) bind(c)
            import
            type(c_ptr), value :: buffer
        end subroutine

        subroutine scand_buffer_return(buffer) bind(c)
            import
            type(c_ptr), value :: buffer
        end subroutine

        subroutine scand_free(data) bind(c)
            import
            type(c_ptr), value :: data
        end subroutine

        integer(c_int) function scand_scan_array(client, op, in, in_type, out, out_type, count, err) bind(c)
            import
            type(c_ptr), value :: client, op, in, out
            integer(c_int32_t), value :: in_type, out_type
            integer(c_int64_t), value :: count
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_reduce_array(client, op, in, in_type, out, out_type, count, err) bind(c)
            import
            type(c_ptr), value :: client, op, in, out
            integer(c_int32_t), value :: in_type, out_type
            integer(c_int64_t), value :: count
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int64_t) function scand_compress_array(client, in, in_count, mask, mask_type, out, &
                out_count, size, err) bind(c)
            import
            type(c_ptr), value :: client, in, mask, out
            integer(c_int64_t), value :: in_count, out_count
            integer(c_int32_t), value :: mask_type
            integer(c_size_t), value :: size
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_gather_array(client, in, in_count, index, index_type, out, &
                out_count, size, err) bind(c)
            import
            type(c_ptr), value :: client, in, index, out
            integer(c_int64_t), value :: in_count, out_count
            integer(c_int32_t), value :: index_type
            integer(c_size_t), value :: size
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_scatter_array(client, in, in_count, index, index_type, out, &
                out_count, size, err) bind(c)
            import
            type(c_ptr), value :: client, in, index, out
            integer(c_int64_t), value :: in_count, out_count
            integer(c_int32_t), value :: index_type
            integer(c_size_t), value :: size
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_repeat_array(client, in, in_count, offsets, offsets_type, out, &
                out_count, size, err) bind(c)
            import
            type(c_ptr), value :: client, in, offsets, out
            integer(c_int64_t), value :: in_count, out_count
            integer(c_int32_t), value :: offsets_type
            integer(c_size_t), value :: size
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_scan_by_group_array(client, op, in, in_type, groups, groups_type, count, &
                out, out_type, group_count, err) bind(c)
            import
            type(c_ptr), value :: client, op, in, groups, out
            integer(c_int32_t), value :: in_type, groups_type, out_type
            integer(c_int64_t), value :: count, group_count
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_reduce_by_group_array(client, op, in, in_type, groups, groups_type, count, &
                out, out_type, group_count, err) bind(c)
            import
            type(c_ptr), value :: client, op, in, groups, out
            integer(c_int32_t), value :: in_type, groups_type, out_type
            integer(c_int64_t), value :: count, group_count
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_group_array(client, groups, groups_type, count, order, order_type, &
                offsets, offsets_type, group_count, err) bind(c)
            import
            type(c_ptr), value :: client, groups, order, offsets
            integer(c_int32_t), value :: groups_type, order_type, offsets_type
            integer(c_int64_t), value :: count, group_count
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_size_t) function scand_type_size(type) bind(c)
            import
            integer(c_int32_t), value :: type
        end function

        integer(c_int) function scand_reconnect(client, err) bind(c)
            import
            type(c_ptr), value :: client
            type(scand_error), intent(inout), optional :: err
        end function

        type(c_ptr) function scand_op_layout(op, role) bind(c)
            import
            type(c_ptr), value :: op
            integer(c_int32_t), value :: role
        end function

        integer(c_int) function scand_op_has_identity(op) bind(c)
            import
            type(c_ptr), value :: op
        end function

        integer(c_int64_t) function scand_op_fingerprint(op) bind(c)
            import
            type(c_ptr), value :: op
        end function

        integer(c_int) function scand_buffer_create(client, where, size, out, err) bind(c)
            import
            type(c_ptr), value :: client
            integer(c_int32_t), value :: where
            integer(c_int64_t), value :: size
            type(c_ptr), intent(inout) :: out
            type(scand_error), intent(inout), optional :: err
        end function

        type(c_ptr) function scand_buffer_data(buffer) bind(c)
            import
            type(c_ptr), value :: buffer
        end function

        integer(c_int) function scand_buffer_map(buffer, out, err) bind(c)
            import
            type(c_ptr), value :: buffer
            type(c_ptr), intent(inout) :: out
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int64_t) function scand_buffer_size(buffer) bind(c)
            import
            type(c_ptr), value :: buffer
        end function

        integer(c_int) function scand_buffer_borrow(client, size, out, err) bind(c)
            import
            type(c_ptr), value :: client
            integer(c_int64_t), value :: size
            type(c_ptr), intent(inout) :: out
            type(scand_error), intent(inout), optional :: err
        end function

        type(c_ptr) function scand_alloc(client, size, err) bind(c)
            import
            type(c_ptr), value :: client
            integer(c_size_t), value :: size
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_buffer_lend(client, data, size, out, offset, err) bind(c)
            import
            type(c_ptr), value :: client, data
            integer(c_int64_t), value :: size
            type(c_ptr), intent(inout) :: out
            integer(c_int64_t), intent(inout) :: offset
            type(scand_error), intent(inout), optional :: err
        end function

        type(c_ptr) function scand_device_alloc(client, size, err) bind(c)
            import
            type(c_ptr), value :: client
            integer(c_size_t), value :: size
            type(scand_error), intent(inout), optional :: err
        end function

        type(scand_array) function scand_array_at(data, type) bind(c)
            import
            type(c_ptr), value :: data
            integer(c_int32_t), value :: type
        end function

        integer(c_int) function scand_cancel(client, tag, err) bind(c)
            import
            type(c_ptr), value :: client
            integer(c_int64_t), value :: tag
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_fd(client) bind(c)
            import
            type(c_ptr), value :: client
        end function
    end interface

    ! Those that the procedures below wrap.
    interface
        pure type(c_ptr) function c_version() bind(c, name='scand_version')
            import
        end function

        pure type(c_ptr) function c_type_name(type) bind(c, name='scand_type_name')
            import
            integer(c_int32_t), value :: type
        end function

        type(c_ptr) function c_gpu_name(client) bind(c, name='scand_gpu_name')
            import
            type(c_ptr), value :: client
        end function

        pure type(c_ptr) function c_op_name(op) bind(c, name='scand_op_name')
            import
            type(c_ptr), value :: op
        end function

        type(c_ptr) function c_op_named(name) bind(c, name='scand_op_named')
            import
            character(kind=c_char), intent(in) :: name(*)
        end function

        integer(c_int) function c_connect(path, out, err) bind(c, name='scand_connect')
            import
            character(kind=c_char), intent(in), optional :: path(*)
            type(c_ptr), intent(inout) :: out
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function c_op_create(client, name, source, size, out, err) bind(c, name='scand_op_create')
            import
            type(c_ptr), value :: client
            character(kind=c_char), intent(in) :: name(*), source(*)
            integer(c_size_t), value :: size
            type(c_ptr), intent(inout) :: out
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function c_op_load(client, path, out, err) bind(c, name='scand_op_load')
            import
            type(c_ptr), value :: client
            character(kind=c_char), intent(in) :: path(*)
            type(c_ptr), intent(inout) :: out
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_submit_sized(client, jobs, n, job_size, err) bind(c)
            import
            type(c_ptr), value :: client
            type(scand_job), intent(in) :: jobs(*)
            integer(c_int), value :: n
            integer(c_size_t), value :: job_size
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_enqueue_sized(client, job, job_size, stream, err) bind(c)
            import
            type(c_ptr), value :: client, stream
            type(scand_job), intent(in) :: job
            integer(c_size_t), value :: job_size
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_reap_sized(client, results, max, result_size, timeout_ms, err) bind(c)
            import
            type(c_ptr), value :: client
            type(scand_result), intent(inout) :: results(*)
            integer(c_int), value :: max, timeout_ms
            integer(c_size_t), value :: result_size
            type(scand_error), intent(inout), optional :: err
        end function

        integer(c_int) function scand_run_sized(client, job, job_size, result, result_size, err) bind(c)
            import
            type(c_ptr), value :: client
            type(scand_job), intent(in) :: job
            integer(c_size_t), value :: job_size, result_size
            type(scand_result), intent(inout), optional :: result
            type(scand_error), intent(inout), optional :: err
        end function

        pure integer(c_size_t) function strlen(string) bind(c)
            import
            type(c_ptr), value :: string
        end function
    end interface

contains

    pure recursive integer function length_of(pointer)
        type(c_ptr), intent(in) :: pointer
        length_of = 0
        if (c_associated(pointer)) length_of = int(strlen(pointer))
    end function

    ! A C string, such as a scand_field's path. NULL gives an empty one.
    recursive function scand_string(pointer) result(string)
        type(c_ptr), intent(in) :: pointer
        character(length_of(pointer)) :: string
        character(kind=c_char), pointer :: characters(:)
        if (len(string) == 0) return
        call c_f_pointer(pointer, characters, [len(string)])
        string = transfer(characters, string)
    end function

    recursive function scand_message(err) result(message)
        type(scand_error), intent(in) :: err
        character(findloc(err%message, c_null_char, 1) - 1) :: message
        message = transfer(err%message, message)
    end function

    recursive function scand_version() result(version)
        character(length_of(c_version())) :: version
        version = scand_string(c_version())
    end function

    recursive function scand_type_name(type) result(name)
        integer(c_int), intent(in) :: type
        character(length_of(c_type_name(type))) :: name
        name = scand_string(c_type_name(type))
    end function

    recursive function scand_gpu_name(client) result(name)
        type(c_ptr), intent(in) :: client
        character(:), allocatable :: name
        name = scand_string(c_gpu_name(client))
    end function

    recursive function scand_op_name(op) result(name)
        type(c_ptr), intent(in) :: op
        character(length_of(c_op_name(op))) :: name
        name = scand_string(c_op_name(op))
    end function

    recursive type(c_ptr) function scand_op_named(name)
        character(*), intent(in) :: name
        scand_op_named = c_op_named(trim(name) // c_null_char)
    end function

    ! A blank path is the default socket.
    recursive integer(c_int) function scand_connect(path, out, err)
        character(*), intent(in) :: path
        type(c_ptr), intent(inout) :: out
        type(scand_error), intent(inout), optional :: err
        if (path == '') then
            scand_connect = c_connect(out=out, err=err)
        else
            scand_connect = c_connect(trim(path) // c_null_char, out, err)
        end if
    end function

    recursive integer(c_int) function scand_op_create(client, name, source, out, err)
        type(c_ptr), intent(in) :: client
        character(*), intent(in) :: name, source
        type(c_ptr), intent(inout) :: out
        type(scand_error), intent(inout), optional :: err
        scand_op_create = c_op_create(client, trim(name) // c_null_char, source, len(source, c_size_t), out, err)
    end function

    recursive integer(c_int) function scand_op_load(client, path, out, err)
        type(c_ptr), intent(in) :: client
        character(*), intent(in) :: path
        type(c_ptr), intent(inout) :: out
        type(scand_error), intent(inout), optional :: err
        scand_op_load = c_op_load(client, trim(path) // c_null_char, out, err)
    end function

    recursive integer(c_int) function scand_submit(client, jobs, err)
        type(c_ptr), intent(in) :: client
        type(scand_job), intent(in), contiguous :: jobs(:)
        type(scand_error), intent(inout), optional :: err
        scand_submit = scand_submit_sized(client, jobs, size(jobs, kind=c_int), storage_size(jobs, c_size_t) / 8, err)
    end function

    recursive integer(c_int) function scand_enqueue(client, job, stream, err)
        type(c_ptr), intent(in) :: client, stream
        type(scand_job), intent(in) :: job
        type(scand_error), intent(inout), optional :: err
        scand_enqueue = scand_enqueue_sized(client, job, storage_size(job, c_size_t) / 8, stream, err)
    end function

    recursive integer(c_int) function scand_reap(client, results, timeout_ms, err)
        type(c_ptr), intent(in) :: client
        type(scand_result), intent(inout), contiguous :: results(:)
        integer, intent(in) :: timeout_ms
        type(scand_error), intent(inout), optional :: err
        scand_reap = scand_reap_sized(client, results, size(results, kind=c_int), &
            storage_size(results, c_size_t) / 8, int(timeout_ms, c_int), err)
    end function

    recursive integer(c_int) function scand_run(client, job, result, err)
        type(c_ptr), intent(in) :: client
        type(scand_job), intent(in) :: job
        type(scand_result), intent(inout), optional :: result
        type(scand_error), intent(inout), optional :: err
        scand_run = scand_run_sized(client, job, c_sizeof(job), result, storage_size(scand_result(), c_size_t) / 8, err)
    end function
end module
