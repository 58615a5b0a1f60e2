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

# Compiles the files that match the patterns, and sets `objects` to the results.
function(plait_instrument objects)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
    file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
    set(results "")
    foreach(file IN LISTS files)
        string(MAKE_C_IDENTIFIER ${file} name)
        set(object ${fuzz_folder}/objects/${name}.o)
        add_custom_command(OUTPUT ${object}
            COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${PLAIT_CLANG} -std=c11 -O1 -gline-tables-only
                    ${sanitizers} -ffp-contract=off -D_DEFAULT_SOURCE -D_FILE_OFFSET_BITS=64
                    -DMAX_STEPS=50000
                    "-I$<JOIN:${include_folders},;-I>" -MD -MF ${object}.d
                    -c ${PROJECT_SOURCE_DIR}/${file} -o ${object}
            DEPENDS ${PROJECT_SOURCE_DIR}/${file}
            DEPFILE ${object}.d
            COMMAND_EXPAND_LISTS VERBATIM)
        list(APPEND results ${object})
    endforeach()
    set(${objects} ${results} PARENT_SCOPE)
endfunction()

file(MAKE_DIRECTORY ${fuzz_folder}/objects)
# The linker takes from this archive only what the instrumented objects do not define.
add_library(uninstrumented STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:plait_objects>
                                                   $<TARGET_OBJECTS:plait_io_objects>)
add_custom_target(fuzzers)
add_custom_target(fuzz)

# Builds fuzz_NAME.c with the objects that follow. The short run tries `runs` inputs.
function(plait_add_fuzzer name runs)
    plait_instrument(own tests/fuzz/fuzz_${name}.c)
    set(program ${fuzz_folder}/${name})
    set(libraries ${io_libraries})
    list(TRANSFORM libraries REPLACE ".+" "$<TARGET_PROPERTY:external::\\0,INTERFACE_LINK_LIBRARIES>")
    add_custom_command(OUTPUT ${program}
        COMMAND ${PLAIT_CLANG} ${sanitizers} -o ${program} ${own} ${ARGN}
                $<TARGET_FILE:uninstrumented> ${libraries} ${OpenMP_C_LIBRARIES}
        DEPENDS ${own} ${ARGN} uninstrumented
        VERBATIM)
    add_custom_target(fuzzer_${name} DEPENDS ${program})
    add_dependencies(fuzzers fuzzer_${name})
endfunction()

plait_instrument(common tests/fuzz/fuzz.c)
plait_instrument(files tests/fuzz/files.c src/io/archive.c src/io/checkpoint.c src/io/elements.c
                       src/io/f*.c src/io/np*.c src/io/safetensors*.c src/core/shape.c
                       src/ops/creation.c)
plait_add_fuzzer(npy 20000 ${common} ${files})
plait_add_fuzzer(npz 10000 ${common} ${files})
plait_add_fuzzer(safetensors 20000 ${common} ${files})

plait_instrument(einsum src/ops/linalg/einsum.c src/ops/linalg/contraction.c)
plait_add_fuzzer(einsum 5000 ${common} ${einsum})

plait_instrument(selector src/runtime/selector.c src/runtime/catalog.c src/runtime/group.c)
plait_add_fuzzer(selector 50000 ${common} ${selector})

plait_instrument(language src/kernel/[a-eg-z]*.c src/kernel/f[alo]*.c src/codegen/*.c
                          src/backend/cpu/lanes/*.c src/core/bytes.c
                          tests/fuzz/exact_arena.c tests/fuzz/mutate_source.c)
plait_add_fuzzer(kernel 20000 ${common} ${language})
