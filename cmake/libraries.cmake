# The core library, compiled once as `plait_objects` and linked as `plait` and `plait_static`.

file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*.pk)
add_custom_command(
    OUTPUT kernel_files.c
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/kernels -DOUTPUT=kernel_files.c
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake
    DEPENDS ${kernel_files} cmake/embed_kernels.cmake
    VERBATIM)

# Tests of internal layers link these objects directly.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
add_library(plait_objects OBJECT ${sources} ${CMAKE_CURRENT_BINARY_DIR}/kernel_files.c)
set_target_properties(plait_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                               C_VISIBILITY_PRESET hidden)
target_compile_definitions(plait_objects PRIVATE PLAIT_BUILDING_LIBRARY)
target_include_directories(plait_objects PUBLIC include src)
target_link_libraries(plait_objects PUBLIC external::vulkan external::spirv OpenMP::OpenMP_C
                                           Threads::Threads m ${CMAKE_DL_LIBS})
include(src/backend/cpu/cpu.cmake OPTIONAL)

add_library(plait SHARED)
target_link_libraries(plait PRIVATE plait_objects)
set_target_properties(plait PROPERTIES VERSION ${PROJECT_VERSION}
                                       SOVERSION ${PROJECT_VERSION_MAJOR})
if(NOT APPLE AND NOT WIN32)
    # Fork and thread-exit handlers point into the library, so dlclose() must not unmap it.
    target_link_options(plait PRIVATE LINKER:-z,nodelete)
    # Clang leaves the sanitizers' symbols for the program to supply.
    if(NOT PLAIT_SANITIZE)
        target_link_options(plait PRIVATE LINKER:-z,defs)
    endif()
endif()

# An archive of the plain objects would offer internal names such as arena_free to the user's
# linker. So they are first linked into one object, in which hidden symbols can be made local.
# Apple's linker does that by itself. Windows objects have no hidden symbols.
if(WIN32)
    add_library(plait_static STATIC $<TARGET_OBJECTS:plait_objects>)
else()
    set(merged ${CMAKE_CURRENT_BINARY_DIR}/plait_merged${CMAKE_C_OUTPUT_EXTENSION})
    if(NOT APPLE)
        set(localise COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged})
    endif()
    add_custom_command(
        OUTPUT ${merged}
        COMMAND ${CMAKE_LINKER} -r -o ${merged} $<TARGET_OBJECTS:plait_objects>
        ${localise}
        DEPENDS plait_objects $<TARGET_OBJECTS:plait_objects>
        COMMAND_EXPAND_LISTS VERBATIM)
    add_library(plait_static STATIC ${merged})
endif()
set_target_properties(plait_static PROPERTIES OUTPUT_NAME plait LINKER_LANGUAGE C)

# Plain flags, so that users of the installed package have nothing else to find.
separate_arguments(static_link_flags NATIVE_COMMAND "${OpenMP_C_FLAGS} -pthread -lm")
foreach(library IN LISTS CMAKE_DL_LIBS)
    list(APPEND static_link_flags -l${library})
endforeach()
target_link_libraries(plait_static INTERFACE ${static_link_flags})

foreach(library plait plait_static)
    add_library(plait::${library} ALIAS ${library})
    target_include_directories(${library} INTERFACE
                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
