# Installs the libraries, the headers, the pkg-config file and the CMake package. Nothing installed
# names the prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)

# Everything that gets installed, so that installing need not build the tests.
add_custom_target(plait_installable)
add_dependencies(plait_installable plait plait_static)

install(TARGETS plait plait_static EXPORT plait)
install(DIRECTORY include/plait TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
install(EXPORT plait NAMESPACE plait:: FILE plait-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/plait-config.cmake ${PROJECT_BINARY_DIR}/plait-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH pkgconfig_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_link_flags " " private_libraries)
configure_file(cmake/plait.pc.in plait.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/plait.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
