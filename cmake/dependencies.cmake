# What the build needs. Everything is found by its files and not by its CMake or pkg-config package,
# so that a Debian package unpacked anywhere works: name the place in CMAKE_PREFIX_PATH, or in CPATH
# and LIBRARY_PATH.

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

function(plait_report_missing severity problem debian_package)
    message(${severity} "${problem}\n"
            "On Debian or Ubuntu: sudo apt-get install ${debian_package}\n"
            "If it is installed in an unusual place, add that place to CMAKE_PREFIX_PATH.")
endfunction()

# Defines the target external::NAME for headers that the library cannot be built without.
function(plait_require_headers name header debian_package)
    find_path(PLAIT_${name}_INCLUDE_DIR ${header} HINTS ENV CPATH ENV VULKAN_SDK
              PATH_SUFFIXES include)
    add_library(external::${name} INTERFACE IMPORTED)
    if(PLAIT_${name}_INCLUDE_DIR)
        target_include_directories(external::${name} INTERFACE ${PLAIT_${name}_INCLUDE_DIR})
    else()
        plait_report_missing(SEND_ERROR
            "Building Plait needs the header ${header}, even on a machine without a GPU."
            ${debian_package})
    endif()
endfunction()

# Defines the target external::NAME if the library is there, and else says that `user` is left out.
function(plait_find_optional name header library debian_package user)
    find_path(PLAIT_${name}_INCLUDE_DIR ${header} HINTS ENV CPATH)
    find_library(PLAIT_${name}_LIBRARY ${library} HINTS ENV LIBRARY_PATH)
    if(PLAIT_${name}_INCLUDE_DIR AND PLAIT_${name}_LIBRARY)
        add_library(external::${name} INTERFACE IMPORTED)
        target_include_directories(external::${name} INTERFACE ${PLAIT_${name}_INCLUDE_DIR})
        target_link_libraries(external::${name} INTERFACE ${PLAIT_${name}_LIBRARY})
    elseif(PLAIT_REQUIRE_ALL)
        plait_report_missing(SEND_ERROR "${name} is missing, and is needed for ${user}."
                             ${debian_package})
    else()
        plait_report_missing(WARNING "${name} is missing, so the build leaves out ${user}."
                             ${debian_package})
    endif()
endfunction()

# Only the headers: the Vulkan loader itself is looked for when the program runs.
plait_require_headers(vulkan vulkan/vulkan_core.h libvulkan-dev)
plait_require_headers(spirv spirv/unified1/spirv.h spirv-headers)
