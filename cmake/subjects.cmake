# Checks by the testbed as CTest tests, for this project and for those that use it. In both functions, LEVEL is
# quick, gate (the default) or full, and OPTIONS are more options of `tilebed check`.

# tilebed_add_subject(NAME SOURCES FILE... [LEVEL LEVEL] [LABELS LABEL...] [OPTIONS OPTION...] [SEPARATE_TESTS])
# Builds the sources, which declare subjects (tilebed/subject.h), into the module library NAME, and adds the test
# NAME, which checks them. With SEPARATE_TESTS, each subject is the test NAME.SUBJECT instead. They never skip:
# without a GPU, CUDA subjects run on the simulator.
function(tilebed_add_subject name)
  cmake_parse_arguments(PARSE_ARGV 1 given SEPARATE_TESTS LEVEL "SOURCES;LABELS;OPTIONS")
  _tilebed_check_usage("tilebed_add_subject(NAME SOURCES FILE..." "${given_SOURCES}")
  list(PREPEND given_LABELS subject)

  add_library(${name} MODULE ${given_SOURCES})
  target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:tilebed::tilebed,INTERFACE_INCLUDE_DIRECTORIES>)
  add_dependencies(${name} tilebed::command)
  if(CMAKE_CUDA_COMPILER_LOADED)
    _tilebed_suit_simulator(${name})
  elseif(given_SOURCES MATCHES "\\.cu(;|$)")
    message(FATAL_ERROR "${name} has CUDA sources: add CUDA to the languages of project()")
  endif()

  if(given_SEPARATE_TESTS)
    _tilebed_add_listed(${name} --subject $<TARGET_FILE:${name}>)
  else()
    add_test(NAME ${name} COMMAND tilebed::command check --subject $<TARGET_FILE:${name}> ${given_OPTIONS})
    set_tests_properties(${name} PROPERTIES LABELS "${given_LABELS}" RESOURCE_GROUPS gpus:1)
  endif()
endfunction()

# tilebed_add_cases(NAME FILE FILE [LEVEL LEVEL] [LABELS LABEL...] [OPTIONS OPTION...])
# Makes each case of a case list the test NAME.CASE. A case that the GPU cannot run is skipped.
function(tilebed_add_cases name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "FILE;LEVEL" "LABELS;OPTIONS")
  _tilebed_check_usage("tilebed_add_cases(NAME FILE FILE" "${given_FILE}")
  list(PREPEND given_LABELS case)
  cmake_path(ABSOLUTE_PATH given_FILE)
  add_custom_target(${name} ALL) # a project that embeds tilebed builds the command only where it is needed
  add_dependencies(${name} tilebed::command)
  _tilebed_add_listed(${name} --cases ${given_FILE})
endfunction()

# Also adds the level to the caller's given_OPTIONS.
function(_tilebed_check_usage usage required)
  if(NOT DEFINED given_LEVEL)
    set(given_LEVEL gate)
  endif()
  if(given_UNPARSED_ARGUMENTS OR NOT required OR NOT given_LEVEL MATCHES "^(quick|gate|full)$")
    message(FATAL_ERROR "Usage: ${usage} [LEVEL quick|gate|full] [LABELS LABEL...] [OPTIONS OPTION...])")
  endif()
  set(given_OPTIONS --level ${given_LEVEL} ${given_OPTIONS} PARENT_SCOPE)
endfunction()

# The simulator needs PTX, a runtime that it can replace, and line numbers for its reports.
function(_tilebed_suit_simulator target)
  get_target_property(archs ${target} CUDA_ARCHITECTURES)
  if(archs STREQUAL native AND NOT CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]")
    set(archs 90a) # there is no GPU to ask
  elseif(archs STREQUAL native)
    set(archs ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
  endif()
  if(archs)
    list(TRANSFORM archs REPLACE "-real$" "")
    set_property(TARGET ${target} PROPERTY CUDA_ARCHITECTURES ${archs})
  endif()
  set_property(TARGET ${target} PROPERTY CUDA_RUNTIME_LIBRARY Shared)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-lineinfo>)
endfunction()

# Has CTest ask `tilebed list OPTION FILE` for the tests each time that it starts, so that they are never stale.
function(_tilebed_add_listed name option file)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}_tests)
  file(READ ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/listed_tests.cmake.in template)
  string(CONFIGURE "${template}" content @ONLY)
  get_property(several_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(several_configurations)
    file(GENERATE OUTPUT ${script}_$<CONFIG>.cmake CONTENT "${content}")
    file(WRITE ${script}.cmake "include(\"${script}_\${CTEST_CONFIGURATION_TYPE}.cmake\")\n")
  else()
    file(GENERATE OUTPUT ${script}.cmake CONTENT "${content}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script}.cmake)
endfunction()
