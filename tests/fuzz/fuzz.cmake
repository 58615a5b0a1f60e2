# libFuzzer targets for the parsers, under AddressSanitizer and UndefinedBehaviorSanitizer.
#
#   cmake --build build --target fuzz      # A short run of each, the same every time.
#   cmake --build build --target fuzzers   # Only builds them, for a long run such as:
#   mkdir corpus && build/tests/fuzz/npy -max_total_time=600 -dict=tests/fuzz/npy.dict corpus
#
# Clang compiles only the parsers and what they call directly. The rest comes from this build.
find_program(PLAIT_CLANG NAMES clang clang-14)
if(NOT PLAIT_CLANG OR NOT TARGET plait_io OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux"
   OR CMAKE_CROSSCOMPILING OR PLAIT_SANITIZE)
    return()
endif()

set(fuzz_sources ${CMAKE_CURRENT_LIST_DIR})
set(fuzz_folder ${CMAKE_CURRENT_BINARY_DIR}/fuzz)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
set(include_folders $<TARGET_PROPERTY:plait_objects,INCLUDE_DIRECTORIES>
                    $<TARGET_PROPERTY:plait_io_objects,INCLUDE_DIRECTORIES>)
list(TRANSFORM io_libraries REPLACE ".+" "$<TARGET_PROPERTY:external::\\0,INTERFACE_LINK_LIBRARIES>"
     OUTPUT_VARIABLE io_library_files)
file(MAKE_DIRECTORY ${fuzz_folder}/objects)

# The linker takes from this archive only what the instrumented objects do not define.
add_library(uninstrumented STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:plait_objects>
                                                   $<TARGET_OBJECTS:plait_io_objects>)
add_custom_target(fuzzers)
add_custom_target(fuzz)

# Never built. It tells clang-tidy and editors how these files are compiled.
file(GLOB described CONFIGURE_DEPENDS ${fuzz_sources}/*.c)
add_library(fuzz_described OBJECT EXCLUDE_FROM_ALL ${described})
target_include_directories(fuzz_described PRIVATE ${include_folders})

# Compiles the files that match the patterns into instrumented_GROUP, a target and a list.
function(plait_instrument group)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
    file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
    set(objects "")
    foreach(file IN LISTS files)
        string(MAKE_C_IDENTIFIER ${file} name)
        set(object ${fuzz_folder}/objects/${name}.o)
        add_custom_command(OUTPUT ${object}
            COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${PLAIT_CLANG} -std=c11 -O1 -gline-tables-only
                    ${sanitizers} -ffp-contract=off -D_DEFAULT_SOURCE -D_FILE_OFFSET_BITS=64
                    -DMAX_STEPS=50000 "-I$<JOIN:${include_folders},;-I>" -MD -MF ${object}.d
                    -c ${PROJECT_SOURCE_DIR}/${file} -o ${object}
            DEPENDS ${PROJECT_SOURCE_DIR}/${file}
            DEPFILE ${object}.d
            COMMAND_EXPAND_LISTS VERBATIM)
        list(APPEND objects ${object})
    endforeach()
    add_custom_target(instrumented_${group} DEPENDS ${objects})
    set(instrumented_${group} ${objects} PARENT_SCOPE)
endfunction()

# Builds fuzz_NAME.c with the instrumented `group`. The short run tries `runs` inputs.
function(plait_add_fuzzer name group runs)
    plait_instrument(fuzz_${name} tests/fuzz/fuzz_${name}.c)
    set(program ${fuzz_folder}/${name})
    set(objects ${instrumented_fuzz_${name}} ${instrumented_common} ${instrumented_${group}})
    # Recent Linux may load a position-independent program where Clang 14's sanitizer has its heap.
    add_custom_command(OUTPUT ${program}
        COMMAND ${PLAIT_CLANG} ${sanitizers} -no-pie -o ${program} ${objects}
                $<TARGET_FILE:uninstrumented> ${io_library_files} ${OpenMP_C_LIBRARIES}
        DEPENDS ${objects} uninstrumented
        VERBATIM)
    add_custom_target(fuzzer_${name} DEPENDS ${program})
    add_dependencies(fuzzer_${name} instrumented_fuzz_${name} instrumented_common
                                    instrumented_${group})
    add_dependencies(fuzzers fuzzer_${name})

    # Addresses differ from run to run, so the values that were compared must not steer the search.
    set(corpus ${program}-corpus)
    add_custom_target(fuzz_${name}
        COMMAND ${CMAKE_COMMAND} -E rm -rf ${corpus}
        COMMAND ${CMAKE_COMMAND} -E make_directory ${corpus}
        COMMAND ${CMAKE_COMMAND} -E env OMP_NUM_THREADS=1 UBSAN_OPTIONS=print_stacktrace=1
                ${program} -seed=1 -runs=${runs} -use_cmp=0 -reload=0 -max_len=1024 -verbosity=0
                -print_funcs=0 -print_final_stats=1 -dict=${fuzz_sources}/${name}.dict
                -artifact_prefix=${program}- ${corpus}
        VERBATIM)
    add_dependencies(fuzz_${name} fuzzer_${name})
    add_dependencies(fuzz fuzz_${name})
endfunction()

plait_instrument(common tests/fuzz/fuzz.c)
plait_instrument(files tests/fuzz/files.c src/io/archive.c src/io/checkpoint.c src/io/elements.c
                       src/io/f*.c src/io/np*.c src/io/safetensors*.c src/core/shape.c
                       src/ops/creation.c)
plait_instrument(einsum src/ops/linalg/einsum.c src/ops/linalg/contraction.c)
plait_instrument(selector src/runtime/selector.c src/runtime/catalog.c src/runtime/group.c)
# All of src/kernel but fusion* and fft_plan*, which users' source does not reach.
plait_instrument(language src/kernel/[a-eg-z]*.c src/kernel/f[alo]*.c src/codegen/*.c
                          src/backend/cpu/lanes/*.c src/core/bytes.c
                          tests/fuzz/exact_arena.c tests/fuzz/mutate_source.c)

plait_add_fuzzer(kernel language 8000)
plait_add_fuzzer(npy files 40000)
plait_add_fuzzer(npz files 8000)
plait_add_fuzzer(safetensors files 40000)
plait_add_fuzzer(einsum einsum 10000)
plait_add_fuzzer(selector selector 50000)
