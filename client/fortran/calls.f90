! What the subroutines' last arguments share: a client, and errors in the manner of ALLOCATE.
! A call keeps its first fault in a scand_error, and reports it as it returns.
! Texts have fixed lengths, since gfortran keeps the length of a function's allocatable one in a static variable.
module scand_calls
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: int64
    use scand_c_api
    implicit none
    private
    public :: client_or_default, refuse, report, text, run_job

    ! Where a rank's kept elements belong among those of the whole array.
    type, bind(c), public :: scand_mpi_kept
        integer(c_int64_t) :: count = 0, offset = 0, total = 0
    end type

    ! The ranks of a call from scand_mpi, which brings the function, so that no other module needs libscand-mpi.
    type, public :: ranks
        integer(c_int) :: comm
        procedure(run_across), pointer, nopass :: run
    end type

    abstract interface
        integer(c_int) function run_across(comm, client, job, job_size, kept, err) bind(c)
            import
            integer(c_int), value :: comm
            type(c_ptr), value :: client
            type(scand_job), intent(in) :: job
            integer(c_size_t), value :: job_size
            type(scand_mpi_kept), intent(inout) :: kept
            type(scand_error), intent(inout) :: err
        end function
    end interface
    public :: run_across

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

    ! Runs nothing after a fault, but other ranks are told of that. `found` counts runs, or the elements kept.
    recursive subroutine run_job(job, found, err, client, comm)
        type(scand_job), intent(in) :: job
        type(scand_mpi_kept), intent(out) :: found
        type(scand_error), intent(inout) :: err
        type(c_ptr), intent(in), optional :: client
        type(ranks), intent(in), optional :: comm
        type(scand_result) :: result
        if (present(comm)) then
            if (comm%run(comm%comm, client_or_default(client), job, c_sizeof(job), found, err) < 0) return
        else if (err%code == 0) then
            if (scand_run(client_or_default(client), job, result) < 0) err = result%error
            found%count = result%segments
        end if
    end subroutine

    ! "3", or "3, 4", and then blanks.
    recursive function text(numbers)
        integer(int64), intent(in) :: numbers(:)
        character(22 * size(numbers) + 1) :: text
        write (text, '(*(i0, :, ", "))') numbers
    end function
end module
