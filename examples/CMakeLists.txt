# Each file here is a program that uses only what is installed.
file(GLOB examples CONFIGURE_DEPENDS *.c)
foreach(example IN LISTS examples)
  cmake_path(GET example STEM name)
  add_executable(example_${name} ${example})
  target_link_libraries(example_${name} PRIVATE tilebed::tilebed m)
  add_dependencies(tilebed_tests example_${name})
endforeach()

# These check their results against the device reference, so they are built only in this tree.
file(GLOB timed CONFIGURE_DEPENDS timed/*.c)
list(FILTER timed EXCLUDE REGEX "/support[.]c$")
foreach(example IN LISTS timed)
  cmake_path(GET example STEM name)
  add_executable(example_${name} ${example} timed/support.c)
  target_link_libraries(example_${name} PRIVATE tilebed_cli)
  add_dependencies(tilebed_tests example_${name})
endforeach()
