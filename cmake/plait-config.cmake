# Defines plait::plait, the shared library, and plait::plait_static. Where plait-io was built, also
# plait::plait_io and plait::plait_io_static, and likewise plait::plait_mpi and its archive. To
# insist on those, ask for the COMPONENTS io and mpi.
include("${CMAKE_CURRENT_LIST_DIR}/plait-targets.cmake")

foreach(plait_component IN LISTS plait_FIND_COMPONENTS)
    set(plait_${plait_component}_FOUND FALSE)
    if(TARGET plait::plait_${plait_component})
        set(plait_${plait_component}_FOUND TRUE)
    elseif(plait_FIND_REQUIRED_${plait_component})
        set(plait_FOUND FALSE)
        set(plait_NOT_FOUND_MESSAGE "This build of Plait has no component ${plait_component}.")
    endif()
endforeach()
