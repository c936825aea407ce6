! What the tests share.
module checks
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env
    use scand
    implicit none

    integer :: check_count = 0, failure_count = 0
    integer :: stat = 0
    character(300) :: errmsg = ''

contains

    subroutine check(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        check_count = check_count + 1
        if (holds) return
        failure_count = failure_count + 1
        write (error_unit, '(2a)') 'FAILED: ', what
    end subroutine

    ! Of the last call that was given this module's stat and errmsg.
    subroutine check_refused(words, code)
        character(*), intent(in) :: words
        integer, intent(in), optional :: code
        integer :: wanted
        wanted = SCAND_ERR_INVALID
        if (present(code)) wanted = code
        call check(stat == wanted .and. index(errmsg, words) > 0, &
            'wanted "' // words // '", got "' // trim(errmsg) // '"')
        stat = 0
        errmsg = ''
    end subroutine

    subroutine litter_stack(word)
        integer, intent(in) :: word
        integer(int64), volatile :: litter(4000)
        litter = word
    end subroutine

    integer function pick(low, high)
        integer, intent(in) :: low, high
        real(real64) :: share
        call random_number(share)
        pick = low + int(share * (high - low + 1))
    end function

    function picks(count, low, high)
        integer, intent(in) :: count, low, high
        integer :: picks(count), k
        picks = [(pick(low, high), k = 1, count)]
    end function
end module
