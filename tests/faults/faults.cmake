# Tests of failures, long runs, threads and the kernel caches. They need POSIX and a GNU-like linker.
if(WIN32 OR APPLE OR CMAKE_CROSSCOMPILING OR NOT TARGET plait_io)
    return()
endif()

# The library again, with wrappers between it and both the C allocator and each back end.
add_library(plait_wrapped SHARED faults/injection.c faults/wrap_backends.c faults/wrap_host.c)
target_link_libraries(plait_wrapped PRIVATE plait_objects plait_io_objects)
foreach(symbol malloc calloc realloc posix_memalign strdup strndup free system_start_thread
               CPU_BACKEND CUDA_BACKEND VULKAN_BACKEND OPENCL_BACKEND WEBGPU_BACKEND)
    target_link_options(plait_wrapped PRIVATE LINKER:--wrap=${symbol})
endforeach()

add_executable(test_faults faults/test_faults.c faults/sweep.c faults/scenarios_arrays.c
                           faults/scenarios_files.c faults/scenarios_operations.c
                           faults/scenarios_programs.c)
add_executable(test_kernel_limit faults/test_kernel_limit.c)
add_executable(test_level faults/test_level.c)
foreach(program test_faults test_kernel_limit test_level)
    target_include_directories(${program} PRIVATE . ${PROJECT_SOURCE_DIR}/include)
    # The harness as a bare archive, without the plain library that it brings along.
    add_dependencies(${program} api_support)
    target_link_libraries(${program} PRIVATE $<TARGET_FILE:api_support> plait_wrapped
                                             external::cmocka Threads::Threads m)
endforeach()

add_executable(test_threads faults/test_threads.c)
target_link_libraries(test_threads PRIVATE api_support)
if(PLAIT_SANITIZE_THREADS)
    target_sources(plait PRIVATE ${CMAKE_CURRENT_LIST_DIR}/openmp_order.c)
    target_link_options(plait PRIVATE LINKER:--wrap=GOMP_parallel)
endif()

add_executable(test_user_text faults/test_user_text.c)
target_link_libraries(test_user_text PRIVATE api_support external::cjson)

add_executable(test_disk_cache faults/test_disk_cache.c)
target_link_libraries(test_disk_cache PRIVATE plait_objects external::cmocka)
plait_add_test(internal.runtime.disk_cache test_disk_cache)

list(APPEND quick_on_opencl level user_text)
list(APPEND quick_on_webgpu level threads user_text)
foreach(backend IN LISTS backends)
    foreach(topic faults kernel_limit level threads user_text)
        add_device_test(${backend}.${topic} ${backend} ${topic} 1)
    endforeach()
endforeach()
