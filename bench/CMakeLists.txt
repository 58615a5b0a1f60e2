add_executable(plait_bench main.c arrays.c training.c)
target_link_libraries(plait_bench PRIVATE plait m)
set_target_properties(plait_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
