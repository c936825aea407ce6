        class(*), intent(in), target :: shape(..)
        type(c_ptr), intent(in), optional :: client
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(c_ptr) :: data
        integer(int64), allocatable :: extents(:)
        call obtain(shape, rank(array), storage_size(array), client, data, extents, stat, errmsg)
        if (.not. c_associated(data)) return
        select rank (array)
        rank (1); call c_f_pointer(data, array, extents)
        rank (2); call c_f_pointer(data, array, extents)
        rank (3); call c_f_pointer(data, array, extents)
        rank (4); call c_f_pointer(data, array, extents)
        rank (5); call c_f_pointer(data, array, extents)
        rank (6); call c_f_pointer(data, array, extents)
        rank (7); call c_f_pointer(data, array, extents)
        rank (8); call c_f_pointer(data, array, extents)
        end select
