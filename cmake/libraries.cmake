# The core library, compiled once as `plait_objects` and linked as `plait` and `plait_static`.

# Links the objects NAME_objects as the shared library NAME and the archive NAME_static, both in
# files called `file_name`.
function(plait_add_libraries name file_name)
    set_target_properties(${name}_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                     C_VISIBILITY_PRESET hidden)
    target_compile_definitions(${name}_objects PRIVATE PLAIT_BUILDING_LIBRARY)

    add_library(${name} SHARED)
    target_link_libraries(${name} PRIVATE ${name}_objects)
    # Every version runs the programs of all earlier ones, so the SONAME does not follow it.
    set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
    # Clang leaves the sanitizers' symbols for the program to supply.
    if(NOT APPLE AND NOT WIN32 AND NOT PLAIT_SANITIZE)
        target_link_options(${name} PRIVATE LINKER:-z,defs)
    endif()

    # An archive of the plain objects would offer internal names such as arena_free to the user's
    # linker. So they are first linked into one object, in which hidden symbols can be made local.
    # Apple's linker does that by itself. Windows objects have no hidden symbols.
    if(WIN32)
        add_library(${name}_static STATIC $<TARGET_OBJECTS:${name}_objects>)
    else()
        set(merged ${CMAKE_CURRENT_BINARY_DIR}/${name}_merged${CMAKE_C_OUTPUT_EXTENSION})
        if(NOT APPLE)
            set(localise COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged})
        endif()
        add_custom_command(
            OUTPUT ${merged}
            COMMAND ${CMAKE_LINKER} -r -o ${merged} $<TARGET_OBJECTS:${name}_objects>
            ${localise}
            DEPENDS ${name}_objects $<TARGET_OBJECTS:${name}_objects>
            COMMAND_EXPAND_LISTS VERBATIM)
        add_library(${name}_static STATIC ${merged})
    endif()

    foreach(library ${name} ${name}_static)
        add_library(plait::${library} ALIAS ${library})
        set_target_properties(${library} PROPERTIES OUTPUT_NAME ${file_name} LINKER_LANGUAGE C)
        target_include_directories(${library} INTERFACE
                                   $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    endforeach()
endfunction()

file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*.pk)
add_custom_command(
    OUTPUT kernel_files.c
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/kernels -DOUTPUT=kernel_files.c
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake
    DEPENDS ${kernel_files} cmake/embed_kernels.cmake
    VERBATIM)

# Tests of internal layers link these objects directly.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
file(GLOB io_sources CONFIGURE_DEPENDS src/io/*.c)
file(GLOB mpi_sources CONFIGURE_DEPENDS src/mpi/*.c)
list(REMOVE_ITEM sources ${io_sources} ${mpi_sources})
add_library(plait_objects OBJECT ${sources} ${CMAKE_CURRENT_BINARY_DIR}/kernel_files.c)
target_include_directories(plait_objects PUBLIC include src)
target_link_libraries(plait_objects PUBLIC external::vulkan external::spirv OpenMP::OpenMP_C
                                           Threads::Threads m ${CMAKE_DL_LIBS})
include(src/backend/cpu/cpu.cmake OPTIONAL)

plait_add_libraries(plait plait)
if(NOT APPLE AND NOT WIN32)
    # Fork and thread-exit handlers point into the library, so dlclose() must not unmap it.
    target_link_options(plait PRIVATE LINKER:-z,nodelete)
endif()

# Plain flags, so that users of the installed package have nothing else to find.
separate_arguments(static_link_flags NATIVE_COMMAND "${OpenMP_C_FLAGS} -pthread -lm")
foreach(library IN LISTS CMAKE_DL_LIBS)
    list(APPEND static_link_flags -l${library})
endforeach()
target_link_libraries(plait_static INTERFACE ${static_link_flags})
