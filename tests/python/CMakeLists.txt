# The Python package's tests: one run of pytest for each back end, and the package as pip builds it.

set(PLAIT_TEST_PYTHON "" CACHE FILEPATH
    "A Python that has pytest, NumPy and PyTorch. Without one, the tests install their own.")

# Sets the variable `name` to a Python that has the packages of `requirements`.
function(provide_python name requirements)
    set(${name} ${PLAIT_TEST_PYTHON} PARENT_SCOPE)
    if(NOT PLAIT_TEST_PYTHON)
        set(tools ${PROJECT_BINARY_DIR}/${name}-tools)
        set(${name} ${tools}/bin/python PARENT_SCOPE)
        add_test(NAME ${name}.tools
                 COMMAND ${PROJECT_SOURCE_DIR}/scripts/make-venv ${Python_EXECUTABLE} ${tools}
                         ${CMAKE_CURRENT_SOURCE_DIR}/${requirements})
        set_tests_properties(${name}.tools PROPERTIES FIXTURES_SETUP ${name}_tools)
    endif()
endfunction()

# The files that compare with PyTorch run apart, since it may come with a Python of its own.
provide_python(python requirements.txt)
provide_python(pytorch requirements-pytorch.txt)
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
    file(STRINGS ${file} imports REGEX "^import torch")
    if(imports)
        list(APPEND pytorch_files ${file})
    else()
        list(APPEND python_files ${file})
    endif()
endforeach()

set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python
                PYTHONPYCACHEPREFIX=${CMAKE_CURRENT_BINARY_DIR}/bytecode
                PLAIT_GPT2_PROGRAM=${PROJECT_BINARY_DIR}/examples/gpt2
                PLAIT_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/kernel-cache)
# Nothing is captured, so that what a driver's validation layer prints reaches the log.
foreach(backend IN LISTS backends)
    foreach(suite python pytorch)
        add_test(NAME ${backend}.${suite}
                 COMMAND ${${suite}} -m pytest -q -p no:cacheprovider ${${suite}_files}
                         --capture=no --backend ${backend})
        set_tests_properties(${backend}.${suite} PROPERTIES ENVIRONMENT "${environment}"
                             TIMEOUT 1800 FIXTURES_REQUIRED ${suite}_tools SKIP_RETURN_CODE 77)
    endforeach()
endforeach()

add_test(NAME python.package COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/package.sh ${python}
                                     ${PROJECT_SOURCE_DIR} ${PROJECT_VERSION})
set_tests_properties(python.package PROPERTIES FIXTURES_REQUIRED python_tools TIMEOUT 1800
                     SKIP_RETURN_CODE 77)
