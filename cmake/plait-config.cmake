# Defines plait::plait, the shared library, and plait::plait_static. Where plait-io was built, also
# plait::plait_io and plait::plait_io_static, and likewise plait::plait_mpi and its archive.
include("${CMAKE_CURRENT_LIST_DIR}/plait-targets.cmake")
