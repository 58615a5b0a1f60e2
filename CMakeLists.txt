cmake_minimum_required(VERSION 3.20)

file(STRINGS include/plait/base.h version_line REGEX "^#define PLAIT_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(plait VERSION ${version} LANGUAGES C
        DESCRIPTION "Tensor computing on CPUs and GPUs")

option(PLAIT_WERROR "Treat warnings as errors" OFF)
option(PLAIT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PLAIT_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(PLAIT_PYTHON "Build the Python package, into the folder python of the build" OFF)
option(PLAIT_REQUIRE_ALL "Fail rather than leave out a program or test that lacks a library" OFF)

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_DEFAULT_SOURCE)
# Fused and unfused code must round alike, so multiplies and adds never contract unasked.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wvla -ffp-contract=off)
if(MINGW)
    # MinGW's own printf is the standard one, but GCC would check formats against Microsoft's.
    add_compile_definitions(__USE_MINGW_ANSI_STDIO=1 _USE_MATH_DEFINES)
    add_compile_options(-Wno-format)
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
        # GCC spills AVX registers with aligned moves, to a stack that Windows aligns to 16 bytes.
        add_compile_options(-Wa,-muse-unaligned-vector-move)
    endif()
endif()
if(PLAIT_WERROR)
    add_compile_options(-Werror)
endif()
if(PLAIT_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1)
    add_link_options(-fsanitize=address,undefined)
elseif(PLAIT_SANITIZE_THREADS)
    add_compile_options(-fsanitize=thread -g1)
    add_link_options(-fsanitize=thread)
endif()

if(WIN32 AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    # Windows has no run path, so programs must lie beside the library.
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/libraries.cmake)
include(cmake/io.cmake)
include(cmake/mpi.cmake)
include(cmake/install.cmake)

if(PLAIT_PYTHON)
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
    add_subdirectory(python)
endif()

# A wheel, or a project that embeds Plait with add_subdirectory(), gets only the libraries.
if(SKBUILD OR NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    return()
endif()

plait_find_optional(zlib zlib.h z zlib1g-dev "the fashion_mnist example")
plait_find_optional(cmocka cmocka.h cmocka libcmocka-dev "the library's tests")

enable_testing()
set(backends cpu cuda vulkan opencl webgpu)
set(folders examples bench tests/programs)
if(TARGET external::cjson)
    list(PREPEND folders cli)
endif()
if(TARGET external::cmocka)
    list(APPEND folders tests)
endif()
# Python itself is not sanitized, and would have to be made to load the sanitizers first.
if(PLAIT_PYTHON AND NOT PLAIT_SANITIZE)
    list(APPEND folders tests/python)
endif()
foreach(folder IN LISTS folders)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
        add_subdirectory(${folder})
    endif()
endforeach()
