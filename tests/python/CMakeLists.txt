# The Python package's tests: one run of pytest for each back end, and the package as pip builds it.

set(PLAIT_TEST_PYTHON "" CACHE FILEPATH
    "A Python that has pytest and NumPy. Without one, the tests install their own into the build.")
set(tools ${PROJECT_BINARY_DIR}/python-tools)
set(python ${PLAIT_TEST_PYTHON})
if(NOT python)
    set(python ${tools}/bin/python)
    add_test(NAME python.tools COMMAND ${PROJECT_SOURCE_DIR}/scripts/make-venv ${Python_EXECUTABLE}
                                       ${tools} ${CMAKE_CURRENT_SOURCE_DIR}/requirements.txt)
    set_tests_properties(python.tools PROPERTIES FIXTURES_SETUP python_tools)
endif()

set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python
                PYTHONPYCACHEPREFIX=${CMAKE_CURRENT_BINARY_DIR}/bytecode
                PLAIT_GPT2_PROGRAM=${PROJECT_BINARY_DIR}/examples/gpt2
                PLAIT_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/kernel-cache)
# Nothing is captured, so that what a driver's validation layer prints reaches the log.
foreach(backend IN LISTS backends)
    add_test(NAME ${backend}.python
             COMMAND ${python} -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}
                     --capture=no --backend ${backend})
    set_tests_properties(${backend}.python PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 1800
                         FIXTURES_REQUIRED python_tools SKIP_RETURN_CODE 77)
endforeach()

add_test(NAME python.package COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/package.sh ${python}
                                     ${PROJECT_SOURCE_DIR} ${PROJECT_VERSION})
set_tests_properties(python.package PROPERTIES FIXTURES_REQUIRED python_tools TIMEOUT 1800
                     SKIP_RETURN_CODE 77)
