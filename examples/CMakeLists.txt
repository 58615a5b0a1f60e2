add_executable(hello hello.c)
target_link_libraries(hello PRIVATE plait)

add_executable(nbody nbody.c)
target_link_libraries(nbody PRIVATE plait m)

if(TARGET external::zlib)
    add_executable(fashion_mnist fashion_mnist.c common/dataset.c common/progress.c)
    target_link_libraries(fashion_mnist PRIVATE plait external::zlib m)
endif()
