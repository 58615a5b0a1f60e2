# The tests link these objects a second time, with a comparison that is given spoilt results.
add_library(cli_objects OBJECT main.c devices.c describe.c check.c check_arrays.c check_numbers.c)
target_link_libraries(cli_objects PUBLIC plait external::cjson m)
set(compiler "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")
target_compile_definitions(cli_objects PRIVATE
    "BUILD_DESCRIPTION=\"${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR}, built with ${compiler}\"")

add_executable(plait_cli trial.c)
target_link_libraries(plait_cli PRIVATE cli_objects)

file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
if(APPLE)
    set(own_folder @loader_path)
else()
    set(own_folder $ORIGIN)
endif()
set_target_properties(plait_cli PROPERTIES OUTPUT_NAME plait
                                           RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                           INSTALL_RPATH ${own_folder}/${to_libraries})
add_dependencies(plait_installable plait_cli)
install(TARGETS plait_cli)
