# The Python package. Its extension holds its own copy of Plait's libraries, and uses Python's
# stable ABI, so one build serves every CPython from 3.11 on.

if(NOT TARGET plait_io_static)
    plait_report_missing(FATAL_ERROR "The Python package needs plait-io, and so its libraries."
                         "libzip-dev libcjson-dev libpng-dev libjpeg-dev libexif-dev")
endif()

file(GLOB extension_sources CONFIGURE_DEPENDS src/*.c)
Python_add_library(plait_python MODULE ${extension_sources})
target_compile_definitions(plait_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(plait_python PRIVATE plait_io_static)
set_target_properties(plait_python PROPERTIES OUTPUT_NAME _core.abi3 C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plait)
if(NOT APPLE)
    # Another copy of Plait in the process must not be taken for this one.
    target_link_options(plait_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

# So that importing the package needs no MPI, what calls it lies in a file beside the extension.
set(modules plait_python)
if(TARGET plait_mpi)
    add_library(plait_python_wire MODULE ${PROJECT_SOURCE_DIR}/src/mpi/wire.c)
    target_compile_definitions(plait_python_wire PRIVATE WIRE_IS_MODULE)
    target_link_libraries(plait_python_wire PRIVATE MPI::MPI_C)
    set_target_properties(plait_python_wire PROPERTIES
                          OUTPUT_NAME plait-wire C_VISIBILITY_PRESET hidden
                          INSTALL_RPATH_USE_LINK_PATH ON
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plait)
    add_library(plait_python_mpi STATIC ${mpi_sources} ${PROJECT_SOURCE_DIR}/src/mpi/wire_beside.c)
    target_compile_definitions(plait_python_mpi INTERFACE HAS_PLAIT_MPI
                               PRIVATE WIRE_FILE="$<TARGET_FILE_NAME:plait_python_wire>")
    target_link_libraries(plait_python_mpi PRIVATE plait_static OpenMP::OpenMP_C)
    set_target_properties(plait_python_mpi PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_link_libraries(plait_python PRIVATE plait_python_mpi)
    add_dependencies(plait_python plait_python_wire)
    list(APPEND modules plait_python_wire)
endif()

if(SKBUILD)
    install(TARGETS ${modules} DESTINATION plait COMPONENT python)
    return()
endif()

# Links, so that an edit to the Python source needs no build.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plait/nn)
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     plait/*.py plait/*.pyi plait/py.typed)
foreach(file IN LISTS package_files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file}
         SYMBOLIC COPY_ON_ERROR)
endforeach()
