cmake_minimum_required(VERSION 3.20)
project(plait VERSION 0.1.0 LANGUAGES C)

option(PLAIT_WERROR "Treat warnings as errors" OFF)
option(PLAIT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_DEFAULT_SOURCE)
# Fused and unfused code must round alike, so multiplies and adds never contract unasked.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wvla -ffp-contract=off)
if(PLAIT_WERROR)
    add_compile_options(-Werror)
endif()
if(PLAIT_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g)
    add_link_options(-fsanitize=address,undefined)
endif()

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*.pk)
add_custom_command(
    OUTPUT kernel_files.c
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/kernels -DOUTPUT=kernel_files.c
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake
    DEPENDS ${kernel_files} cmake/embed_kernels.cmake)

# Tests of internal layers link these objects directly.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
add_library(plait_objects OBJECT ${sources} ${CMAKE_CURRENT_BINARY_DIR}/kernel_files.c)
set_target_properties(plait_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                               C_VISIBILITY_PRESET hidden)
target_include_directories(plait_objects PUBLIC include src)
target_link_libraries(plait_objects PUBLIC OpenMP::OpenMP_C Threads::Threads m ${CMAKE_DL_LIBS})
include(src/backend/cpu/cpu.cmake OPTIONAL)

add_library(plait SHARED)
target_link_libraries(plait PRIVATE plait_objects)
target_include_directories(plait PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
