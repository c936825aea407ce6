        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        logical :: is_released
        if (associated(array)) then
            call release(array, is_released, stat, errmsg)
        else
            call release(is_released=is_released, stat=stat, errmsg=errmsg)
        end if
        if (.not. is_released) return
        select rank (array)
        rank (1); nullify (array)
        rank (2); nullify (array)
        rank (3); nullify (array)
        rank (4); nullify (array)
        rank (5); nullify (array)
        rank (6); nullify (array)
        rank (7); nullify (array)
        rank (8); nullify (array)
        end select
