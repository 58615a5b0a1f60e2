# The library plait-io, as `plait_io` and `plait_io_static`. It is a user of the core's public API.

plait_find_optional(cjson cjson/cJSON.h cjson libcjson-dev "plait-io and the plait command")
if(WIN32)
    message(WARNING "plait-io needs POSIX file calls, so the build leaves it out.")
    return()
endif()
plait_find_optional(zip zip.h zip libzip-dev plait-io)
plait_find_optional(png png.h png libpng-dev plait-io)
plait_find_optional(jpeg jpeglib.h jpeg libjpeg-dev plait-io)
plait_find_optional(exif libexif/exif-data.h exif libexif-dev plait-io)
set(io_libraries zip cjson png jpeg exif)
foreach(name IN LISTS io_libraries)
    if(NOT TARGET external::${name})
        return()
    endif()
endforeach()
# Debian keeps this header of libjpeg's in a folder for the architecture.
plait_require_headers(jconfig jconfig.h libjpeg-dev)

add_library(plait_io_objects OBJECT ${io_sources})
target_compile_definitions(plait_io_objects PRIVATE _FILE_OFFSET_BITS=64)
target_include_directories(plait_io_objects PRIVATE include)
target_link_libraries(plait_io_objects PRIVATE external::jconfig)

plait_add_libraries(plait_io plait-io)
target_link_libraries(plait_io PUBLIC plait)
target_link_libraries(plait_io_static INTERFACE plait_static)
foreach(name IN LISTS io_libraries)
    target_link_libraries(plait_io_objects PRIVATE external::${name})
    target_link_libraries(plait_io_static INTERFACE $<BUILD_INTERFACE:external::${name}>
                                                    $<INSTALL_INTERFACE:-l${name}>)
endforeach()
# A program's own run path does not reach the libraries that this one needs.
if(APPLE)
    set_target_properties(plait_io PROPERTIES INSTALL_RPATH @loader_path)
else()
    set_target_properties(plait_io PROPERTIES INSTALL_RPATH $ORIGIN)
endif()
