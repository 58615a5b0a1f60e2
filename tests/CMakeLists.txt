# Registers a command as a test. Exit status 77 means that what it needs is absent.
function(plait_add_test name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT PLAIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernel-cache
        SKIP_RETURN_CODE 77
        TIMEOUT 1800)
endfunction()

set(tests_that_fork api/test_process backend/test_exit cpu/test_templates)

# Tests of internal layers: each test_*.c is a program, and the folder's other files support them.
foreach(folder core kernel backend cpu)
    file(GLOB programs CONFIGURE_DEPENDS ${folder}/test_*.c)
    file(GLOB support CONFIGURE_DEPENDS ${folder}/*.c)
    list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
    set(libraries plait_objects external::cmocka)
    if(support)
        add_library(${folder}_support STATIC ${support})
        target_include_directories(${folder}_support PRIVATE
            ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
        target_link_libraries(${folder}_support PRIVATE external::cmocka)
        list(APPEND libraries ${folder}_support)
    endif()
    foreach(program ${programs})
        get_filename_component(stem ${program} NAME_WE)
        if(WIN32 AND ${folder}/${stem} IN_LIST tests_that_fork)
            continue()
        endif()
        string(REGEX REPLACE "^test_" "" topic ${stem})
        add_executable(${folder}_${stem} ${program})
        target_link_libraries(${folder}_${stem} PRIVATE ${libraries})
        plait_add_test(internal.${folder}.${topic} ${folder}_${stem})
    endforeach()
endforeach()

file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(tool ${tools})
    get_filename_component(name ${tool} NAME_WE)
    add_executable(${name} ${tool})
    target_link_libraries(${name} PRIVATE plait_objects)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

include(mpi/mpi.cmake)
include(api/api.cmake)
foreach(part abi docs faults fuzz)
    include(${part}/${part}.cmake)
endforeach()
