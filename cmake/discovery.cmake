# tilebed_discover_tests(TARGET)
# Gives CTest one test for each that TARGET registers through the shim. GoogleTest's own discovery would put a
# dot in every name, and keep only the first label.
function(tilebed_discover_tests target)
  set(listing ${CMAKE_CURRENT_BINARY_DIR}/${target}_listing.cmake)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}_register.cmake)
  add_custom_command(TARGET ${target} POST_BUILD COMMAND ${target} --list-for-ctest > ${listing}
                     BYPRODUCTS ${listing} VERBATIM)
  file(READ ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/register_tests.cmake.in template)
  string(CONFIGURE "${template}" content @ONLY)
  file(GENERATE OUTPUT ${script} CONTENT "${content}")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
endfunction()
