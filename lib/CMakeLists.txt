set(CMAKE_C_VISIBILITY_PRESET hidden)

# What any code that includes the library's internal headers needs.
add_library(tilebed_headers INTERFACE)
target_include_directories(tilebed_headers INTERFACE . include)
target_link_libraries(tilebed_headers INTERFACE tilebed_cuda_headers)
set(system_libraries pthread dl m)

tilebed_host_sources(sources .)
tilebed_host_sources(simulator_sources simulator)
list(FILTER sources EXCLUDE REGEX "^simulator/|^cublas/|^precompile/main.c")

add_library(tilebed_core OBJECT ${sources})
target_link_libraries(tilebed_core PRIVATE tilebed_headers)
set_source_files_properties(compile/nvrtc_find.c PROPERTIES COMPILE_DEFINITIONS
  TB_NVRTC_LIBRARIES="${TILEBED_NVRTC_AT_RUN_TIME}$<$<BOOL:${TILEBED_NVRTC12_LIBRARY}>::${TILEBED_NVRTC12_LIBRARY}>")
set_source_files_properties(base/version.c PROPERTIES COMPILE_DEFINITIONS TB_VERSION="${PROJECT_VERSION}")
tilebed_embed(tilebed_core tb_kernel_sources kernels *.c *.h)

add_library(tilebed_simulator OBJECT ${simulator_sources})
target_link_libraries(tilebed_simulator PRIVATE tilebed_headers)

set(objects $<TARGET_OBJECTS:tilebed_core> $<TARGET_OBJECTS:tilebed_simulator>)

# The library with its tb_ names visible, for the testbed and the tests. Never installed.
add_library(tilebed_internal STATIC ${objects})
target_link_libraries(tilebed_internal PUBLIC tilebed_headers ${system_libraries})

if(TILEBED_KERNELS)
  add_executable(tilebed_make_pack precompile/main.c)
  target_link_libraries(tilebed_make_pack PRIVATE tilebed_internal)
  cmake_path(GET TILEBED_NVRTC_LIBRARY PARENT_PATH nvrtc_folder)
  set_target_properties(tilebed_make_pack PROPERTIES BUILD_RPATH ${nvrtc_folder})
  include(../cmake/precompile.cmake)
  tilebed_precompile(tilebed_pack "${TILEBED_ARCHS}" "${TILEBED_KERNELS}")
  list(APPEND objects $<TARGET_OBJECTS:tilebed_pack>)
endif()

add_library(tilebed SHARED ${objects})
set_target_properties(tilebed PROPERTIES VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# Takes the place of some of cuBLAS's functions. It needs cuBLAS's headers, and finds cuBLAS itself at run time.
if(EXISTS ${TILEBED_CUDA_INCLUDE_DIR}/cublas_api.h)
  tilebed_host_sources(cublas_sources cublas)
  add_library(tilebed_cublas SHARED ${cublas_sources} ${objects})
  target_link_libraries(tilebed_cublas PRIVATE $<BUILD_INTERFACE:tilebed_headers> ${system_libraries})
  target_link_options(tilebed_cublas PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cublas/exports.map)
  set_target_properties(tilebed_cublas PROPERTIES EXPORT_NAME cublas)
  add_library(tilebed::cublas ALIAS tilebed_cublas)
endif()

# An archive ignores visibility. Linked into one object first, its hidden names can be made local.
add_custom_command(OUTPUT tilebed.o DEPENDS ${objects} tilebed_core tilebed_simulator $<TARGET_NAME_IF_EXISTS:tilebed_pack>
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib ${objects} -o tilebed.o
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden tilebed.o
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(tilebed_static STATIC tilebed.o)
set_target_properties(tilebed_static PROPERTIES OUTPUT_NAME tilebed EXPORT_NAME static LINKER_LANGUAGE C)

foreach(library tilebed tilebed_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${system_libraries})
endforeach()
add_library(tilebed::tilebed ALIAS tilebed)
add_library(tilebed::static ALIAS tilebed_static)
