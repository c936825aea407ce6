! Communicators of either kind, and libscand-mpi's way in. Nothing here uses a module of MPI's, so one build serves
! programs that use mpi_f08, mpi or mpif.h.
module scand_communicators
    use, intrinsic :: iso_c_binding
    use scand_c_api
    use scand_calls
    implicit none
    private
    public :: ranks_of, do_run

    ! MPI's standard defines it so, and two bind(c) types with the same names are the same type.
    type, bind(c), public :: MPI_Comm
        integer(c_int) :: MPI_VAL
    end type

    procedure(run_across), bind(c) :: scand_mpi_fortran

    interface ranks_of
        module procedure ranks_of_handle, ranks_of_f08
    end interface

contains

    recursive type(ranks) function ranks_of_f08(comm) result(them)
        type(MPI_Comm), intent(in) :: comm
        them%comm = comm%MPI_VAL
        them%run => scand_mpi_fortran
    end function

    recursive type(ranks) function ranks_of_handle(comm) result(them)
        integer, intent(in) :: comm
        them = ranks_of_f08(MPI_Comm(int(comm, c_int)))
    end function

    ! A job that the caller has filled in, by C's rules.
    recursive subroutine do_run(caller, comm, job, kept, client, stat, errmsg)
        character(*), intent(in) :: caller
        type(ranks), intent(in) :: comm
        type(scand_job), intent(in) :: job
        type(scand_mpi_kept), intent(inout), optional :: kept
        type(c_ptr), intent(in), optional :: client
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(scand_mpi_kept) :: found
        type(scand_error) :: err
        call run_job(job, found, err, client, comm)
        if (present(kept) .and. err%code == 0) kept = found
        call report(caller, err, stat, errmsg)
    end subroutine
end module
