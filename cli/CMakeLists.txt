add_executable(plait_cli main.c devices.c)
target_link_libraries(plait_cli PRIVATE plait external::cjson)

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
