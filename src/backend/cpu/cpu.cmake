# The inner loops are built once for each instruction set, and one build is chosen at run time.
set(cpu_isa ${CMAKE_CURRENT_LIST_DIR}/isa)
set(cpu_loop_options -O3 -fno-math-errno -fno-trapping-math)
if(PLAIT_SANITIZE)
    # Instrumented loops do not vectorise, and take minutes to build at the highest level.
    list(APPEND cpu_loop_options -O1)
elseif(CMAKE_BUILD_TYPE STREQUAL "Debug")
    list(APPEND cpu_loop_options -Og)
endif()
set_source_files_properties(${cpu_isa}/baseline.c PROPERTIES COMPILE_OPTIONS "${cpu_loop_options}")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    set(cpu_avx2_options ${cpu_loop_options} -mavx2 -mfma -mf16c -mtune=haswell)
    set(cpu_avx512_options ${cpu_avx2_options} -mavx512f -mavx512bw -mavx512dq -mavx512vl
                           -mprefer-vector-width=512)
    set_source_files_properties(${cpu_isa}/avx2.c PROPERTIES COMPILE_OPTIONS "${cpu_avx2_options}")
    set_source_files_properties(${cpu_isa}/avx512.c
                                PROPERTIES COMPILE_OPTIONS "${cpu_avx512_options}")
endif()

# A transform rounds like nothing else, so its multiplies and adds may fuse.
foreach(isa baseline avx2 avx512)
    set(cpu_fft_files ${CMAKE_CURRENT_LIST_DIR}/fft/isa/${isa})
    set(cpu_fft_options ${cpu_loop_options} ${cpu_${isa}_options} -ffp-contract=fast)
    set_source_files_properties(${cpu_fft_files}_f32.c ${cpu_fft_files}_f64.c
                                PROPERTIES COMPILE_OPTIONS "${cpu_fft_options}")
endforeach()
