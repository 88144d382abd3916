# The `tilebed` command, layer by layer, and the test suite.

# tilebed_layer(FOLDER BELOW...)
# The library tilebed_FOLDER, which may use only the libraries below it. A folder named `present` is built only
# with cuBLAS, and a file named `absent.c` only without. Device source in FOLDER/kernels is tb_FOLDER_sources.
function(tilebed_layer folder)
  tilebed_host_sources(sources ${folder})
  list(REMOVE_ITEM sources ${folder}/main.c)
  if(EXISTS ${TILEBED_CUDA_INCLUDE_DIR}/cublasLt.h)
    list(FILTER sources EXCLUDE REGEX "/absent\\.c$")
  else()
    list(FILTER sources EXCLUDE REGEX "/present/")
  endif()
  add_library(tilebed_${folder} STATIC ${sources})
  target_link_libraries(tilebed_${folder} PUBLIC ${ARGN})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/kernels)
    tilebed_embed(tilebed_${folder} tb_${folder}_sources ${folder}/kernels)
  endif()
endfunction()

tilebed_layer(common tilebed_reference tilebed_internal tilebed_curand)
target_include_directories(tilebed_common PUBLIC .)
target_compile_definitions(tilebed_common PUBLIC TB_VERSION="${PROJECT_VERSION}"
                                                 TB_CUDA_LIBRARY_DIR="${TILEBED_CUDA_LIBRARY_DIR}")

add_subdirectory(cudart)
tilebed_layer(cuda tilebed_common)
tilebed_embed(tilebed_cuda tb_public_headers ${PROJECT_SOURCE_DIR}/lib/include)
target_compile_definitions(tilebed_cuda PRIVATE
  TB_STAND_IN_FROM_BIN="../lib/tilebed/simulate/$<TARGET_FILE_NAME:tilebed_cudart>")

tilebed_layer(testbed tilebed_cuda)
tilebed_embed(tilebed_testbed tb_case_files unit/cases *.cases)

tilebed_layer(bench tilebed_testbed)
tilebed_embed(tilebed_bench tb_suite_files bench/suites *.csv)

tilebed_layer(cli tilebed_bench)

add_executable(tilebed_command cli/main.c)
add_executable(tilebed::command ALIAS tilebed_command)
set_target_properties(tilebed_command PROPERTIES OUTPUT_NAME tilebed EXPORT_NAME command)
target_link_libraries(tilebed_command PRIVATE tilebed_cli)
add_dependencies(tilebed_command tilebed_cudart)

include(${PROJECT_SOURCE_DIR}/cmake/subjects.cmake)

if(NOT TILEBED_BUILD_TESTS)
  return()
endif()

option(TILEBED_TEST_ALL_KERNELS "Make a test of every kernel that the dispatcher can choose: thousands" OFF)

enable_language(CXX)
find_package(GTest 1.11 REQUIRED)

tilebed_layer(fit tilebed_bench)
add_executable(tilebed-fit fit/main.c)
target_link_libraries(tilebed-fit PRIVATE tilebed_fit)

add_executable(tilebed-first-calls first_calls/main.c)
target_link_libraries(tilebed-first-calls PRIVATE tilebed::tilebed)

tilebed_host_sources(sources unit)
add_executable(tilebed_tests common/shim.cpp ${sources})
set_target_properties(tilebed_tests PROPERTIES OUTPUT_NAME tilebed-tests)
target_link_libraries(tilebed_tests PRIVATE tilebed_cli tilebed_fit GTest::gtest)
target_compile_definitions(tilebed_tests PRIVATE TB_COMMAND="$<TARGET_FILE:tilebed_command>"
                                                 TB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(tilebed_tests tilebed_command)
target_link_options(tilebed_tests PRIVATE # for unit/support/faults.c
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=strdup,--wrap=free)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/unit/simulator/kernels)
  tilebed_embed(tilebed_tests tb_unit_sources unit/simulator/kernels)
endif()

set_source_files_properties(unit/cases/cases_test.c PROPERTIES
                            COMPILE_DEFINITIONS TB_TEST_ALL_KERNELS=$<BOOL:${TILEBED_TEST_ALL_KERNELS}>)

# Libraries for the command's own tests to check.
foreach(name faulty naive_cblas)
  add_library(subject_${name} MODULE subjects/${name}.c)
  target_link_libraries(subject_${name} PRIVATE tilebed_headers)
  add_dependencies(tilebed_tests subject_${name})
endforeach()
# For Netlib's test programs.
add_library(netlib_adapter MODULE subjects/netlib_adapter.c)
target_link_libraries(netlib_adapter PRIVATE tilebed_headers tilebed)
add_dependencies(tilebed_tests netlib_adapter)
set_property(SOURCE unit/ops/other_blas_test.c PROPERTY COMPILE_DEFINITIONS
             TB_NETLIB_ADAPTER="$<TARGET_FILE:netlib_adapter>")
if(TARGET tilebed_cublas)
  add_dependencies(tilebed_tests tilebed_cublas)
  set_property(SOURCE unit/ops/other_blas_test.c APPEND PROPERTY COMPILE_DEFINITIONS
               TB_CUBLAS_LIBRARY="$<TARGET_FILE:tilebed_cublas>")
endif()
# Programs that show other libraries' faults.
foreach(name read_past_c cublas_departures fork_after_threads)
  add_executable(${name} subjects/${name}.c)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(tilebed_tests ${name})
endforeach()
target_compile_definitions(tilebed_tests PRIVATE TB_READ_PAST_C="$<TARGET_FILE:read_past_c>"
                                                 TB_FAULTY_SUBJECT="$<TARGET_FILE:subject_faulty>"
                                                 TB_NAIVE_CBLAS="$<TARGET_FILE:subject_naive_cblas>")
tilebed_add_subject(example_subject SOURCES ${PROJECT_SOURCE_DIR}/examples/subject/my_gemm.c)

# For tests of dlopen: the shared library, and a shared object that links the static one.
add_library(plugin MODULE ${PROJECT_SOURCE_DIR}/lib/include/tilebed/tilebed.h)
set_target_properties(plugin PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(plugin PRIVATE tilebed::static)
target_link_options(plugin PRIVATE LINKER:--undefined=tilebed_gemm)
add_dependencies(tilebed_tests tilebed plugin)
set_source_files_properties(unit/device/dlopen_test.c PROPERTIES COMPILE_DEFINITIONS
  "TB_SHARED_LIBRARY=\"$<TARGET_FILE:tilebed>\";TB_PLUGIN=\"$<TARGET_FILE:plugin>\"")

# Tools that tests run.
find_program(TILEBED_NVCC nvcc HINTS ${TILEBED_CUDA_INCLUDE_DIR}/../bin ${TILEBED_CUDA_INCLUDE_DIR}/../../../bin
                                     ${PROJECT_SOURCE_DIR}/.deps/nvcc/bin)
get_filename_component(nvcc_folder ${TILEBED_NVCC} DIRECTORY)
find_library(TILEBED_CUDART_LIBRARY NAMES libcudart.so.13 libcudart.so.12 NAMES_PER_DIR
             HINTS ${nvcc_folder}/.. PATH_SUFFIXES lib64 lib)
set(TILEBED_CUTLASS ${PROJECT_SOURCE_DIR}/.deps/cutlass/cutlass_library/source CACHE PATH
    "CUTLASS's source, with which one test builds a program")
set_source_files_properties(unit/cuda/simulate_test.c PROPERTIES COMPILE_DEFINITIONS
                            "TB_CUDART=\"${TILEBED_CUDART_LIBRARY}\";TB_CUTLASS=\"${TILEBED_CUTLASS}\"")
target_compile_definitions(tilebed_tests PRIVATE TB_CC="${CMAKE_C_COMPILER}" TB_CXX="${CMAKE_CXX_COMPILER}"
  TB_CTEST="${CMAKE_CTEST_COMMAND}" TB_NVCC="${TILEBED_NVCC}" TB_TEST_SCRIPT="${CMAKE_CURRENT_BINARY_DIR}/tilebed_tests_register.cmake"
  TB_SYSTEM_LIBRARIES="/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")

include(${PROJECT_SOURCE_DIR}/cmake/discovery.cmake)
tilebed_discover_tests(tilebed_tests)
