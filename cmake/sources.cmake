# How files get into targets. Folders are globbed, so adding a file never means editing a list.

# tilebed_host_sources(VARIABLE FOLDER...)
# The C files in and below the folders. A folder named `kernels` holds device source, and is left out.
function(tilebed_host_sources variable)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
  list(FILTER files EXCLUDE REGEX "(^|/)kernels/")
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# tilebed_embed(TARGET SYMBOL FOLDER [PATTERN...])
# Defines `const tb_sources SYMBOL` (compile/program.h) in TARGET: the text files in and below FOLDER that
# match a pattern (by default all), sorted, and named by their path from FOLDER.
function(tilebed_embed target symbol folder)
  cmake_path(ABSOLUTE_PATH folder)
  set(patterns ${ARGN})
  if(NOT patterns)
    set(patterns *)
  endif()
  list(TRANSFORM patterns PREPEND ${folder}/)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${folder} ${patterns})

  set(texts "")
  set(entries "")
  set(count 0)
  foreach(name IN LISTS names)
    set(label ${symbol}_${count})
    string(APPEND texts "EMBED(${label}, \"${folder}/${name}\");\n")
    string(APPEND entries "    {\"${name}\", ${label}},\n")
    math(EXPR count "${count} + 1")
  endforeach()

  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.c.in ${source} @ONLY)
  list(TRANSFORM names PREPEND ${folder}/ OUTPUT_VARIABLE paths)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}")
  target_sources(${target} PRIVATE ${source})
endfunction()
