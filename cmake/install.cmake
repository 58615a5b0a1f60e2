# Installs the libraries, the headers, the manual, the pkg-config files and the CMake package.
# Nothing installed names the prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)

# Everything that gets installed, so that installing need not build the tests.
add_custom_target(plait_installable)

set(libraries plait plait_static)
set(pkgconfig_files plait.pc)
if(TARGET plait_io)
    list(APPEND libraries plait_io plait_io_static)
    list(APPEND pkgconfig_files plait-io.pc)
else()
    set(unbuilt_headers PATTERN io.h EXCLUDE)
endif()
if(TARGET plait_mpi)
    list(APPEND libraries plait_mpi plait_mpi_static)
    list(APPEND pkgconfig_files plait-mpi.pc)
else()
    list(APPEND unbuilt_headers PATTERN mpi.h EXCLUDE)
endif()
add_dependencies(plait_installable ${libraries})

install(TARGETS ${libraries} EXPORT plait)
install(DIRECTORY include/plait TYPE INCLUDE ${unbuilt_headers})
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
install(EXPORT plait NAMESPACE plait:: FILE plait-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/plait-config.cmake ${PROJECT_BINARY_DIR}/plait-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH pkgconfig_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_link_flags " " private_libraries)
foreach(file IN LISTS pkgconfig_files)
    configure_file(cmake/${file}.in ${file} @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
