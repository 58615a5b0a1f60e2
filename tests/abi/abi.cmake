# Holds the libraries and the Python package to their records, the text files in this folder. The
# target record_abi takes additions into those.

# The records have the layouts of 64-bit Linux. A sanitized library has symbols of its own.
if(CMAKE_CROSSCOMPILING OR PLAIT_SANITIZE OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux"
   OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
    return()
endif()

find_package(Python 3.11 QUIET COMPONENTS Interpreter)
find_program(CASTXML castxml)
if(NOT Python_Interpreter_FOUND OR NOT CASTXML)
    plait_add_test(abi.records sh -c "echo 'SKIPPED: it needs castxml and Python 3.11' && exit 77")
    if(PLAIT_REQUIRE_ALL)
        plait_report_missing(FATAL_ERROR "The test of the ABI needs castxml." "castxml python3")
    endif()
    return()
endif()

set(abi_python ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python CASTXML=${CASTXML}
               ${Python_EXECUTABLE} -B)
add_custom_target(record_abi)

function(add_abi_record name target)
    set(command ${abi_python} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/record.py ${name} ${ARGN})
    plait_add_test(abi.${name} ${command})
    add_custom_target(record_abi_${name} COMMAND ${command} --add VERBATIM)
    add_dependencies(record_abi_${name} ${target})
    add_dependencies(record_abi record_abi_${name})
endfunction()

file(GLOB core_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/plait/*.h)
list(FILTER core_headers EXCLUDE REGEX "/(io|mpi)[.]h$")
add_abi_record(plait plait --castxml ${CASTXML} --library $<TARGET_FILE:plait>
               --headers ${core_headers})
foreach(name io mpi)
    if(TARGET plait_${name})
        add_abi_record(plait-${name} plait_${name} --castxml ${CASTXML}
                       --library $<TARGET_FILE:plait_${name}>
                       --headers ${PROJECT_SOURCE_DIR}/include/plait/${name}.h)
    endif()
endforeach()
if(TARGET plait_python)
    add_abi_record(python plait_python --module plait)
    if(TARGET plait_mpi)
        add_abi_record(python-mpi plait_python --module plait.mpi)
    endif()
endif()

plait_add_test(abi.breaks ${abi_python} ${CMAKE_CURRENT_LIST_DIR}/test_record.py)
