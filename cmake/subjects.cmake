# tilebed_add_subject(NAME SOURCES FILE... [LEVEL quick|gate|full] [LABELS LABEL...])
# Builds the sources, which define tilebed_subject_under_test (tilebed/subject.h), into the module library NAME,
# and adds the CTest test NAME, which checks it. The test never skips: a CUDA subject fails without a GPU.
function(tilebed_add_subject name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" LEVEL "SOURCES;LABELS")
  if(NOT DEFINED given_LEVEL)
    set(given_LEVEL gate)
  endif()
  if(given_UNPARSED_ARGUMENTS OR NOT given_SOURCES OR NOT given_LEVEL MATCHES "^(quick|gate|full)$")
    message(FATAL_ERROR "Usage: tilebed_add_subject(NAME SOURCES FILE... [LEVEL quick|gate|full] [LABELS LABEL...])")
  endif()
  list(PREPEND given_LABELS subject)

  add_library(${name} MODULE ${given_SOURCES})
  target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:tilebed::tilebed,INTERFACE_INCLUDE_DIRECTORIES>)
  add_dependencies(${name} tilebed::command)
  add_test(NAME ${name} COMMAND tilebed::command check --subject $<TARGET_FILE:${name}> --level ${given_LEVEL})
  set_tests_properties(${name} PROPERTIES LABELS "${given_LABELS}" RESOURCE_GROUPS gpus:1)
endfunction()
