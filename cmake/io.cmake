# The library plait-io, as `plait_io` and `plait_io_static`. It is a user of the core's public API.

plait_find_optional(cjson cjson/cJSON.h cjson libcjson-dev "plait-io and the plait command")
if(WIN32)
    message(WARNING "plait-io needs POSIX file calls, so the build leaves it out.")
    return()
endif()
plait_find_optional(zip zip.h zip libzip-dev plait-io)
if(NOT TARGET external::zip OR NOT TARGET external::cjson)
    return()
endif()

add_library(plait_io_objects OBJECT ${io_sources})
target_compile_definitions(plait_io_objects PRIVATE _FILE_OFFSET_BITS=64)
target_include_directories(plait_io_objects PRIVATE include)
target_link_libraries(plait_io_objects PRIVATE external::zip external::cjson)

plait_add_libraries(plait_io plait-io)
target_link_libraries(plait_io PUBLIC plait)
target_link_libraries(plait_io_static INTERFACE plait_static
                      $<BUILD_INTERFACE:external::zip> $<INSTALL_INTERFACE:-lzip>
                      $<BUILD_INTERFACE:external::cjson> $<INSTALL_INTERFACE:-lcjson>)
# A program's own run path does not reach the libraries that this one needs.
if(APPLE)
    set_target_properties(plait_io PROPERTIES INSTALL_RPATH @loader_path)
else()
    set_target_properties(plait_io PROPERTIES INSTALL_RPATH $ORIGIN)
endif()
