# The Python package. pip builds it into a wheel through pyproject.toml. Any other build that finds Python
# leaves an importable copy in the build folder's python/, whose sources are links to ours.
set(CMAKE_REQUIRE_FIND_PACKAGE_Python ${SKBUILD})
find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  return()
endif()
set(package ${CMAKE_CURRENT_BINARY_DIR}/tilebed)

# tilebed_extension(FOLDER LIBRARY...)
# The module tilebed._FOLDER, for Python's stable ABI from 3.10 on. It exports nothing of the libraries', so it
# can share a process with another copy of tilebed.
function(tilebed_extension folder)
  set(target tilebed_python_${folder})
  tilebed_host_sources(sources ${folder})
  add_library(${target} MODULE ${sources})
  target_include_directories(${target} PRIVATE ${folder})
  target_compile_definitions(${target} PRIVATE Py_LIMITED_API=0x030A0000 PY_SSIZE_T_CLEAN)
  target_link_libraries(${target} PRIVATE Python::Module ${ARGN})
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _${folder} PREFIX "" SUFFIX .abi3.so
                                             C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${package})
endfunction()

tilebed_extension(native tilebed_internal $<TARGET_NAME_IF_EXISTS:tilebed_pack>)
tilebed_embed(tilebed_python_native tb_python_sources native/kernels)
tilebed_extension(testbed tilebed_testbed)
add_dependencies(tilebed_python_testbed tilebed_command)

if(SKBUILD)
  # NVIDIA's packages lie beside ours.
  set(nvidia nvidia/cu13/lib nvidia/cuda_nvrtc/lib)
  list(TRANSFORM nvidia PREPEND $ORIGIN/../ OUTPUT_VARIABLE from_package)
  list(TRANSFORM nvidia PREPEND $ORIGIN/../../ OUTPUT_VARIABLE from_bin)
  set_target_properties(tilebed_python_native tilebed_python_testbed PROPERTIES INSTALL_RPATH "${from_package}")
  set_target_properties(tilebed_command PROPERTIES INSTALL_RPATH "${from_bin}")
  install(TARGETS tilebed_python_native tilebed_python_testbed DESTINATION tilebed)
  install(TARGETS tilebed_command DESTINATION tilebed/bin)
  install(TARGETS tilebed_cudart DESTINATION tilebed/lib/tilebed/simulate) # where the command looks
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/lib/include DESTINATION tilebed)
  return()
endif()

file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilebed tilebed/*)
list(REMOVE_ITEM entries __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilebed/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
