! scand for Fortran 2018: `use scand`, and link with -lscand. docs/fortran.md is the manual.
module scand
    use scand_c_api
    use scand_generics
    use scand_init_arrays, only: scand_each
    implicit none
end module
