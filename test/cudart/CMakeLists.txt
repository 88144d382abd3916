# The stand-in CUDA runtime. It calls itself libcuda.so.1, so that a program that links the driver loads without
# one. No file has that name, and it has a folder to itself, so no other program can take it for the driver.
tilebed_host_sources(sources .)
set(headers cuda.h cuda_runtime_api.h)
if(EXISTS ${TILEBED_CUDA_INCLUDE_DIR}/cublas_api.h)
  list(APPEND headers cublas_api.h)
else()
  list(REMOVE_ITEM sources cublas.c)
endif()

# Every call that the headers declare gets a definition that fails by name, unless it has a real one.
set(calls "")
foreach(header IN LISTS headers)
  file(READ ${TILEBED_CUDA_INCLUDE_DIR}/${header} text)
  string(REGEX MATCHALL "(CUDA|CUDART|CUBLASWIN)API[ \n]cu[A-Za-z0-9_]+|cu[A-Za-z0-9]+_v[0-9]" found "${text}")
  list(APPEND calls ${found})
endforeach()
list(TRANSFORM calls REPLACE "^[A-Z]+[ \n]" "")
list(FILTER calls EXCLUDE REGEX "_pt(sz|ds)$")
list(REMOVE_DUPLICATES calls)
list(TRANSFORM calls REPLACE ".+" "LACKING(\\0)")
list(JOIN calls "\n" calls)
configure_file(lacking.c.in lacking.c @ONLY)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/lacking.c PROPERTIES COMPILE_OPTIONS -O0)

add_library(tilebed_cudart MODULE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/lacking.c)
target_include_directories(tilebed_cudart PRIVATE ..)
target_link_libraries(tilebed_cudart PRIVATE tilebed_reference)
target_link_options(tilebed_cudart PRIVATE LINKER:-soname,libcuda.so.1,-Bsymbolic,--no-undefined
                                           LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(tilebed_cudart PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tilebed/simulate)
