# The package as other projects meet it. The scripts find this build's tools and Toolkit in the environment.
cmake_path(GET TILEBED_CUDA_INCLUDE_DIR PARENT_PATH toolkit)
set(environment CMAKE=${CMAKE_COMMAND} CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CUDAToolkit_ROOT=${toolkit}
                SOURCE=${PROJECT_SOURCE_DIR} BUILD=${PROJECT_BINARY_DIR}
                CUDACXX=${TILEBED_NVCC} FAKE_DRIVER=$<TARGET_FILE_DIR:tilebed_fake_driver>)

foreach(check is_installed_and_found works_through_pkg_config tests_a_cuda_project is_fetched_and_precompiled)
  add_test(NAME Package.${check} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh ${check})
  set_tests_properties(Package.${check} PROPERTIES LABELS package ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
endforeach()
# It builds the whole library again, which `./run test` has no time for.
set_property(TEST Package.is_fetched_and_precompiled APPEND PROPERTY LABELS extended)
