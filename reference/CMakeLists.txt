tilebed_host_sources(sources .)
add_library(tilebed_reference STATIC ${sources})
target_include_directories(tilebed_reference PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tilebed_reference PUBLIC tilebed_internal)
tilebed_embed(tilebed_reference tb_reference_sources kernels)
# The testbed spends most of its time here, so these loops are vectorised in every kind of build.
target_compile_options(tilebed_reference PRIVATE -O3 -fopenmp-simd -fno-trapping-math)
