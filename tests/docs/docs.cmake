# The manual's code and links. These use the Python that tests/python provides, and so run when it does.
if(NOT PLAIT_PYTHON OR PLAIT_SANITIZE OR CMAKE_CROSSCOMPILING)
    return()
endif()

set(docs_python ${PROJECT_BINARY_DIR}/python-tools/bin/python)
if(PLAIT_TEST_PYTHON)
    set(docs_python ${PLAIT_TEST_PYTHON})
endif()

function(add_docs_test name script)
    plait_add_test(${name} ${docs_python} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${script} ${ARGN})
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED python_tools)
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python
                 PYTHONPYCACHEPREFIX=${CMAKE_CURRENT_BINARY_DIR}/python/bytecode)
endfunction()

add_docs_test(docs.links check_links.py)
foreach(backend IN LISTS backends)
    add_docs_test(${backend}.docs run_examples.py $<TARGET_FILE_DIR:plait> ${backend}
                  --cc ${CMAKE_C_COMPILER})
endforeach()
