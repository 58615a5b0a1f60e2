# A user's project, which package.sh builds beside a copy of examples/hello.c.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES C)

find_package(plait QUIET COMPONENTS abacus)
if(plait_FOUND)
    message(FATAL_ERROR "A component that does not exist was found.")
endif()
find_package(plait 0.1 REQUIRED OPTIONAL_COMPONENTS io mpi)

add_executable(hello_shared hello.c)
target_link_libraries(hello_shared PRIVATE plait::plait)

add_executable(hello_static hello.c own_names.c)
target_link_libraries(hello_static PRIVATE plait::plait_static)

if(plait_io_FOUND)
    add_executable(io_shared round_trip.c)
    target_link_libraries(io_shared PRIVATE plait::plait_io)

    add_executable(io_static round_trip.c own_names.c)
    target_link_libraries(io_static PRIVATE plait::plait_io_static)
endif()

if(plait_mpi_FOUND)
    add_executable(mpi_shared alone.c)
    target_link_libraries(mpi_shared PRIVATE plait::plait_mpi)

    add_executable(mpi_static alone.c own_names.c)
    target_link_libraries(mpi_static PRIVATE plait::plait_mpi_static)
endif()
