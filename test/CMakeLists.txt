# The testbed as a library, the `tilebed` command, and the test suite.

tilebed_host_sources(sources common testbed bench cli)
list(REMOVE_ITEM sources cli/main.c)
if(EXISTS ${TILEBED_CUDA_INCLUDE_DIR}/cublasLt.h)
  list(REMOVE_ITEM sources testbed/cublas/absent.c)
else()
  list(FILTER sources EXCLUDE REGEX "^testbed/cublas/present/")
endif()
add_library(tilebed_testbed STATIC ${sources})
target_include_directories(tilebed_testbed PUBLIC . ${PROJECT_SOURCE_DIR})
target_link_libraries(tilebed_testbed PUBLIC $<TARGET_NAME_IF_EXISTS:tilebed_reference> tilebed_internal tilebed_curand)
target_compile_definitions(tilebed_testbed PUBLIC TB_VERSION="${PROJECT_VERSION}"
                                                  TB_CUDA_LIBRARY_DIR="${TILEBED_CUDA_LIBRARY_DIR}")
tilebed_embed(tilebed_testbed tb_case_files unit/cases *.cases)
tilebed_embed(tilebed_testbed tb_suite_files bench/suites *.csv)
foreach(folder common testbed)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/kernels)
    tilebed_embed(tilebed_testbed tb_${folder}_sources ${folder}/kernels)
  endif()
endforeach()

add_executable(tilebed_command cli/main.c)
add_executable(tilebed::command ALIAS tilebed_command)
set_target_properties(tilebed_command PROPERTIES OUTPUT_NAME tilebed EXPORT_NAME command)
target_link_libraries(tilebed_command PRIVATE tilebed_testbed)

include(${PROJECT_SOURCE_DIR}/cmake/subjects.cmake)

if(NOT TILEBED_BUILD_TESTS)
  return()
endif()

option(TILEBED_TEST_ALL_KERNELS "Make a test of every kernel that the dispatcher can choose: thousands" OFF)

enable_language(CXX)
find_package(GTest 1.11 REQUIRED)

tilebed_host_sources(sources unit)
add_executable(tilebed_tests common/shim.cpp ${sources})
set_target_properties(tilebed_tests PROPERTIES OUTPUT_NAME tilebed-tests)
target_link_libraries(tilebed_tests PRIVATE tilebed_testbed GTest::gtest)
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
# Programs that show other libraries' faults.
foreach(name read_past_c cublas_departures)
  add_executable(${name} subjects/${name}.c)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(tilebed_tests ${name})
endforeach()
target_compile_definitions(tilebed_tests PRIVATE TB_READ_PAST_C="$<TARGET_FILE:read_past_c>"
                                                 TB_FAULTY_SUBJECT="$<TARGET_FILE:subject_faulty>"
                                                 TB_NAIVE_CBLAS="$<TARGET_FILE:subject_naive_cblas>")
tilebed_add_subject(example_subject SOURCES ${PROJECT_SOURCE_DIR}/examples/subject/my_gemm.c)

# Tools that tests run.
find_program(TILEBED_NVCC nvcc HINTS ${TILEBED_CUDA_INCLUDE_DIR}/../bin ${TILEBED_CUDA_INCLUDE_DIR}/../../../bin)
target_compile_definitions(tilebed_tests PRIVATE TB_CC="${CMAKE_C_COMPILER}" TB_CTEST="${CMAKE_CTEST_COMMAND}"
  TB_NVCC="${TILEBED_NVCC}" TB_TEST_SCRIPT="${CMAKE_CURRENT_BINARY_DIR}/tilebed_tests_register.cmake"
  TB_SYSTEM_LIBRARIES="/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")

include(${PROJECT_SOURCE_DIR}/cmake/discovery.cmake)
tilebed_discover_tests(tilebed_tests)
