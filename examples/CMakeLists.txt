foreach(name hello heat kmeans classifier)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE plait)
endforeach()

add_executable(nbody nbody.c)
target_link_libraries(nbody PRIVATE plait m)
foreach(backend IN LISTS backends)
    add_test(NAME ${backend}.nbody COMMAND nbody --device ${backend})
    set_tests_properties(${backend}.nbody PROPERTIES
        ENVIRONMENT PLAIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernel-cache
        SKIP_REGULAR_EXPRESSION "nbody: no such device")
endforeach()

if(TARGET plait_io)
    add_executable(swirl swirl.c)
    target_link_libraries(swirl PRIVATE plait_io)
    foreach(devices cpu+vulkan+opencl cuda+vulkan)
        string(REGEX REPLACE ".*(opencl|cuda).*" "\\1" rarest ${devices})
        add_test(NAME ${rarest}.swirl COMMAND swirl --devices ${devices} -o ${rarest}-swirl.png
                                              --profile ${rarest}-swirl.json)
        set_tests_properties(${rarest}.swirl PROPERTIES
            ENVIRONMENT PLAIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernel-cache
            SKIP_REGULAR_EXPRESSION "swirl: no such device")
    endforeach()
endif()

if(TARGET external::zlib AND TARGET plait_io)
    add_executable(fashion_mnist fashion_mnist.c common/dataset.c common/progress.c common/team.c)
    target_link_libraries(fashion_mnist PRIVATE plait_io external::zlib m)
    if(TARGET plait_mpi)
        target_link_libraries(fashion_mnist PRIVATE plait_mpi)
        target_compile_definitions(fashion_mnist PRIVATE HAS_PLAIT_MPI)
    endif()
endif()

if(TARGET plait_io)
    # The benchmark and the tests use the transform too.
    add_library(spectrum_method STATIC spectrum/text.c spectrum/lines.c spectrum/partition.c
                spectrum/grid.c spectrum/tables.c spectrum/transform.c)
    target_include_directories(spectrum_method INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(spectrum_method PUBLIC plait_io m)
    add_executable(spectrum spectrum/options.c spectrum/output.c spectrum/plot.c spectrum/main.c)
    target_link_libraries(spectrum PRIVATE spectrum_method)
endif()

# The benchmark trains this network too.
add_library(gpt2_model STATIC gpt2/model.c gpt2/train.c)
target_include_directories(gpt2_model INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gpt2_model PUBLIC plait)
if(TARGET plait_io)
    plait_find_optional(pcre2 pcre2.h pcre2-8 libpcre2-dev "the gpt2 example")
endif()
if(TARGET external::pcre2)
    add_executable(gpt2 gpt2/files.c gpt2/folder.c gpt2/generate.c gpt2/main.c gpt2/options.c
                   gpt2/tokenizer.c gpt2/vocabulary.c)
    target_link_libraries(gpt2 PRIVATE gpt2_model plait_io external::cjson external::pcre2 m)
endif()
