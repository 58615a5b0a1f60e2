# Tests that use the command, the examples and the installed package from outside, as a user does.

# The scripts start programs directly, which cannot be done for another machine.
if(CMAKE_CROSSCOMPILING)
    if(TARGET plait_cli)
        add_test(NAME programs.check COMMAND plait_cli check)
    endif()
    return()
endif()

function(add_script_test name script)
    add_test(NAME ${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_script_test(programs.hello hello.sh $<TARGET_FILE:hello>)

if(TARGET plait_cli)
    add_script_test(programs.command command.sh $<TARGET_FILE:plait_cli> ${PROJECT_VERSION}
                    ${CMAKE_COMMAND})

    foreach(backend IN LISTS backends)
        add_script_test(${backend}.check check.sh $<TARGET_FILE:plait_cli> ${backend})
    endforeach()

    add_executable(example_references references.c)
    target_link_libraries(example_references PRIVATE m)
    foreach(backend IN LISTS backends)
        foreach(name heat kmeans classifier)
            add_script_test(${backend}.${name} example.sh $<TARGET_FILE:${name}>
                            $<TARGET_FILE:example_references> $<TARGET_FILE:plait_cli> ${backend})
        endforeach()
    endforeach()

    add_executable(plait_spoilt spoilt_read.c ${PROJECT_SOURCE_DIR}/cli/trial.c)
    target_link_libraries(plait_spoilt PRIVATE cli_objects)
    target_compile_definitions(plait_spoilt PRIVATE plait_read=spoilt_read)
    add_script_test(programs.check_failures check_failures.sh $<TARGET_FILE:plait_spoilt>)
endif()

if(TARGET spectrum)
    add_script_test(programs.spectrum spectrum.sh $<TARGET_FILE:spectrum>)
endif()

if(TARGET gpt2)
    add_script_test(programs.gpt2_input gpt2_input.sh $<TARGET_FILE:gpt2>)
endif()

if(TARGET swirl AND TARGET plait_cli)
    add_executable(checkerboard checkerboard.c)
    target_link_libraries(checkerboard PRIVATE plait_io)
    add_script_test(vulkan.swirl_input swirl_input.sh $<TARGET_FILE:swirl>
                    $<TARGET_FILE:checkerboard> $<TARGET_FILE:plait_cli> vulkan)
endif()

if(TARGET fashion_mnist)
    add_script_test(programs.fashion_mnist_input fashion_mnist_input.sh
                    $<TARGET_FILE:fashion_mnist>)
endif()

if(TARGET fashion_mnist AND TARGET plait_cli)
    foreach(backend IN LISTS backends)
        add_script_test(${backend}.fashion_mnist fashion_mnist_training.sh
                        $<TARGET_FILE:fashion_mnist> $<TARGET_FILE:plait_cli> ${backend})
        # Its threads would spin against those of a test that runs beside it.
        set_tests_properties(${backend}.fashion_mnist PROPERTIES RUN_SERIAL ON)
    endforeach()
    if(PLAIT_SANITIZE)
        set_tests_properties(cpu.fashion_mnist PROPERTIES ENVIRONMENT PLAIT_TEST_SLOW_BUILD=1)
    endif()
endif()

# A sanitized library needs the sanitizers' run time, so it is not what users install.
if(TARGET plait_cli AND NOT PLAIT_SANITIZE AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    add_script_test(programs.package package.sh ${PROJECT_BINARY_DIR} ${PROJECT_VERSION}
                    ${CMAKE_COMMAND} ${CMAKE_C_COMPILER} ${CMAKE_INSTALL_LIBDIR}
                    $<TARGET_EXISTS:plait_io> $<TARGET_EXISTS:plait_mpi>)

    add_library(bare_machine MODULE bare_machine.c)
    add_script_test(programs.bare_machine bare_machine.sh $<TARGET_FILE:bare_machine>
                    $<TARGET_FILE:plait_cli> $<TARGET_FILE:hello>)
endif()
