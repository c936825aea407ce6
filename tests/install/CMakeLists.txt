# A user's project, which tests/install/use builds.
cmake_minimum_required(VERSION 3.19)
project(user C CXX Fortran)

foreach(request "999" "0.0.1;EXACT" "0.0.1...<${VERSION}" "COMPONENTS;absent")
    find_package(scand ${request} QUIET)
    if(scand_FOUND)
        message(FATAL_ERROR "find_package(scand ${request}) succeeded")
    endif()
endforeach()
find_package(scand 0.0.1...${VERSION} REQUIRED)
find_package(scand ${VERSION} EXACT REQUIRED)

add_executable(shared sums.c)
target_link_libraries(shared scand::scand)
add_executable(static sums.c)
target_link_libraries(static scand::static)

find_package(scand REQUIRED COMPONENTS fortran)
add_executable(fortran sums.f90)
target_link_libraries(fortran scand::fortran)

set(MPI_CXX_SKIP_MPICXX TRUE)
find_package(scand QUIET COMPONENTS mpi)
if(HAS_MPI)
    add_executable(ranks ranks.c)
    set_source_files_properties(ranks.c PROPERTIES LANGUAGE CXX)
    # The headers of an imported target would count as the system's, and give no warnings.
    set_target_properties(ranks PROPERTIES NO_SYSTEM_FROM_IMPORTED TRUE)
    target_compile_options(ranks PRIVATE -std=c++11 -pedantic -Wall -Wextra -Werror)
    target_link_libraries(ranks scand::mpi)
elseif(scand_FOUND)
    message(FATAL_ERROR "the component mpi was found, but is not installed")
endif()
