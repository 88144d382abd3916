# Finds the parts of the CUDA Toolkit that we use. FindCUDAToolkit would insist on nvcc and the runtime
# library, which we do not need and ./run does not fetch. Provides:
#
#   tilebed_cuda_headers      cuda.h, nvrtc.h and their neighbours
#   tilebed_curand            cuRAND, for the testbed
#   TILEBED_NVRTC_LIBRARY     NVRTC, which is loaded at run time and never linked
#   TILEBED_NVRTC12_LIBRARY   CUDA 12's NVRTC, if there is one, for SM70
#   TILEBED_NVRTC_AT_RUN_TIME the path or name by which the library loads it
#   TILEBED_CUDA_LIBRARY_DIR  the Toolkit's library folder

find_program(TILEBED_NVCC nvcc)
set(roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_PATH} $ENV{CUDA_HOME})
if(TILEBED_NVCC)
  get_filename_component(nvcc_root ${TILEBED_NVCC}/../.. ABSOLUTE)
  list(APPEND roots ${nvcc_root})
endif()
list(APPEND roots /usr/local/cuda ${PROJECT_SOURCE_DIR}/.deps/cuda)
if(SKBUILD) # pip has put NVIDIA's packages in the build's environment
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia; print(*(p + '/cu13' for p in nvidia.__path__), sep=';', end='')"
                  OUTPUT_VARIABLE pip_roots ERROR_QUIET)
  list(APPEND roots ${pip_roots})
endif()

function(tilebed_has_recent_cuda result folder)
  if(EXISTS ${folder}/cuda.h)
    file(STRINGS ${folder}/cuda.h recent REGEX "^#define CUDA_VERSION 1[2-9][0-9][0-9][0-9]")
  endif()
  if(NOT recent)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_path(TILEBED_CUDA_INCLUDE_DIR nvrtc.h HINTS ${roots} PATH_SUFFIXES include VALIDATOR tilebed_has_recent_cuda)
cmake_path(GET TILEBED_CUDA_INCLUDE_DIR PARENT_PATH toolkit)
find_library(TILEBED_NVRTC_LIBRARY NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12 NAMES_PER_DIR
             HINTS ${toolkit} PATH_SUFFIXES lib64 lib)
find_library(TILEBED_NVRTC12_LIBRARY libnvrtc.so.12
             HINTS ${toolkit} /usr/local/cuda-12 ${PROJECT_SOURCE_DIR}/.deps/nvrtc12 PATH_SUFFIXES lib64 lib)
find_library(TILEBED_CURAND_LIBRARY NAMES curand libcurand.so.10 NAMES_PER_DIR
             HINTS ${toolkit} PATH_SUFFIXES lib64 lib)
if(NOT TILEBED_CUDA_INCLUDE_DIR OR NOT TILEBED_NVRTC_LIBRARY OR NOT TILEBED_CURAND_LIBRARY)
  message(FATAL_ERROR "tilebed needs NVRTC, cuRAND and the headers of CUDA 12 or 13. "
                      "Set CUDAToolkit_ROOT to a CUDA Toolkit, or let ${PROJECT_SOURCE_DIR}/run fetch them.")
endif()
cmake_path(GET TILEBED_NVRTC_LIBRARY PARENT_PATH TILEBED_CUDA_LIBRARY_DIR)

# What the built code remembers. pip's environment is a temporary folder, which another user could later make
# again, so nothing may be loaded from there at run time.
set(TILEBED_NVRTC_AT_RUN_TIME ${TILEBED_NVRTC_LIBRARY})
if(toolkit IN_LIST pip_roots)
  set(TILEBED_NVRTC_AT_RUN_TIME libnvrtc.so.13)
  set(TILEBED_CUDA_LIBRARY_DIR /usr/local/cuda/lib64)
endif()

add_library(tilebed_cuda_headers INTERFACE IMPORTED)
target_include_directories(tilebed_cuda_headers INTERFACE ${TILEBED_CUDA_INCLUDE_DIR})

add_library(tilebed_curand SHARED IMPORTED)
set_target_properties(tilebed_curand PROPERTIES IMPORTED_LOCATION ${TILEBED_CURAND_LIBRARY})
target_link_libraries(tilebed_curand INTERFACE tilebed_cuda_headers)
