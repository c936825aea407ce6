# A compiled module suits only the compiler that made it, so the project's own compiles it.
if(NOT CMAKE_Fortran_COMPILER_LOADED)
    set(_scand_reason "the project has not enabled Fortran")
    return()
endif()

if(NOT TARGET scand::fortran)
    add_library(scand_fortran STATIC EXCLUDE_FROM_ALL "${scand_INCLUDE_DIR}/scand.f90")
    set_target_properties(scand_fortran PROPERTIES
        Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/scand_modules"
        POSITION_INDEPENDENT_CODE ON)
    target_include_directories(scand_fortran INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/scand_modules")
    target_link_libraries(scand_fortran PUBLIC scand::scand)
    add_library(scand::fortran ALIAS scand_fortran)
endif()
set(scand_fortran_FOUND TRUE)
