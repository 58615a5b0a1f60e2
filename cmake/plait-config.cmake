# Defines plait::plait, the shared library, and plait::plait_static.
include("${CMAKE_CURRENT_LIST_DIR}/plait-targets.cmake")
