! What the subroutines' last arguments share: a client, and errors in the manner of ALLOCATE.
! A call keeps its first fault in a scand_error, and reports it as it returns.
! Texts have fixed lengths, since gfortran keeps the length of a function's allocatable one in a static variable.
module scand_calls
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: int64
    use scand_c_api
    implicit none
    private
    public :: client_or_default, refuse, report, text

contains

    pure recursive type(c_ptr) function client_or_default(client)
        type(c_ptr), intent(in), optional :: client
        client_or_default = c_null_ptr
        if (present(client)) client_or_default = client
    end function

    recursive subroutine refuse(err, message, code)
        type(scand_error), intent(inout) :: err
        character(*), intent(in) :: message
        integer(c_int), intent(in), optional :: code
        integer :: length
        if (err%code /= 0) return
        err%code = SCAND_ERR_INVALID
        if (present(code)) err%code = code
        length = min(len(message), size(err%message) - 1)
        err%message(:length + 1) = transfer(message(:length) // c_null_char, err%message)
    end subroutine

    recursive subroutine report(caller, err, stat, errmsg)
        character(*), intent(in) :: caller
        type(scand_error), intent(in) :: err
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        if (present(stat)) stat = err%code
        if (err%code == 0) return
        if (.not. present(stat)) error stop caller // ': ' // scand_message(err)
        if (present(errmsg)) errmsg = scand_message(err)
    end subroutine

    ! "3", or "3, 4", and then blanks.
    recursive function text(numbers)
        integer(int64), intent(in) :: numbers(:)
        character(22 * size(numbers) + 1) :: text
        write (text, '(*(i0, :, ", "))') numbers
    end function
end module
