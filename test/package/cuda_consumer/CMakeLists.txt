# Another project, with CUDA sources. INPUTS is a folder that holds sgemm.cu and my.cases.
cmake_minimum_required(VERSION 3.25)
project(cuda_consumer CUDA CXX)
find_package(tilebed REQUIRED)
enable_testing()
include_directories(${INPUTS})

tilebed_add_subject(several SOURCES subjects.cu LEVEL quick OPTIONS --count 5 SEPARATE_TESTS)
tilebed_add_subject(mended SOURCES subjects.cu LEVEL quick OPTIONS --count 5 first*)
tilebed_add_cases(cases FILE ${INPUTS}/my.cases LEVEL quick OPTIONS --count 2)

add_executable(program program.cu)
set_target_properties(program PROPERTIES CUDA_RUNTIME_LIBRARY Shared CUDA_ARCHITECTURES 80)
add_test(NAME program COMMAND program)
