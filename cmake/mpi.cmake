# The library plait-mpi, as `plait_mpi` and `plait_mpi_static`. It is a user of the core's public API.

# MPI is found by running its compiler, which would describe this machine and not the target.
if(WIN32 OR CMAKE_CROSSCOMPILING)
    return()
endif()
find_package(MPI 3 QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
    message(STATUS "MPI is missing (Debian: libopenmpi-dev), so the build leaves out plait-mpi.")
    return()
endif()

# The Python package takes these sources too, but loads wire.c only when it is wanted.
list(FILTER mpi_sources EXCLUDE REGEX "/wire[a-z_]*[.]c$")
add_library(plait_mpi_objects OBJECT ${mpi_sources} src/mpi/wire.c)
target_include_directories(plait_mpi_objects PRIVATE include)
target_link_libraries(plait_mpi_objects PRIVATE MPI::MPI_C OpenMP::OpenMP_C Threads::Threads
                                                ${CMAKE_DL_LIBS})

plait_add_libraries(plait_mpi plait-mpi)
target_link_libraries(plait_mpi PUBLIC plait)
target_link_libraries(plait_mpi_static INTERFACE plait_static ${MPI_C_LIBRARIES})
list(JOIN MPI_C_LIBRARIES " " private_mpi_libraries)
if(APPLE)
    set_target_properties(plait_mpi PROPERTIES INSTALL_RPATH @loader_path)
else()
    set_target_properties(plait_mpi PROPERTIES INSTALL_RPATH $ORIGIN)
    # Its handler at exit must outlast a dlclose().
    target_link_options(plait_mpi PRIVATE LINKER:-z,nodelete)
endif()
