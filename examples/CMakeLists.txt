# Each file here is a program that uses only what is installed.
file(GLOB examples CONFIGURE_DEPENDS *.c)
foreach(example IN LISTS examples)
  cmake_path(GET example STEM name)
  add_executable(example_${name} ${example})
  target_link_libraries(example_${name} PRIVATE tilebed::tilebed m)
endforeach()

# These check their results against the device reference, so they are built only in this tree.
foreach(name fused planar split)
  add_executable(example_${name} timed/${name}.c timed/support.c)
  target_link_libraries(example_${name} PRIVATE tilebed_cli)
endforeach()
add_dependencies(tilebed_tests example_first example_epilogue example_fused example_planar example_split)
