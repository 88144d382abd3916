# Each file is a program that uses only what is installed.
file(GLOB examples CONFIGURE_DEPENDS *.c)
foreach(example IN LISTS examples)
  cmake_path(GET example STEM name)
  add_executable(example_${name} ${example})
  target_link_libraries(example_${name} PRIVATE tilebed::tilebed m)
endforeach()
