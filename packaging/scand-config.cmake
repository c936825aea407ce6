# find_package(scand) gives scand::scand and scand::static, and with COMPONENTS also scand::mpi and scand::fortran.
# In a project with Fortran, the component mpi has scand::mpi_fortran too.

# The real path, since this file may be found through the link from /lib to /usr/lib.
get_filename_component(_scand_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_scand_here}/scand-targets.cmake")

foreach(_scand_part IN LISTS scand_FIND_COMPONENTS)
    set(scand_${_scand_part}_FOUND FALSE)
    set(_scand_reason "it is not installed")
    include("${_scand_here}/scand-${_scand_part}-targets.cmake" OPTIONAL)
    if(scand_FIND_REQUIRED_${_scand_part} AND NOT scand_${_scand_part}_FOUND)
        set(scand_FOUND FALSE)
        set(scand_NOT_FOUND_MESSAGE "scand's component ${_scand_part} cannot be used: ${_scand_reason}")
    endif()
endforeach()

unset(_scand_here)
unset(_scand_reason)
