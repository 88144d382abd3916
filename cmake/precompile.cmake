# tilebed_precompile(TARGET ARCHS KERNELS)
# An object library that holds the pack (lib/compile/pack.h) which tilebed_make_pack makes of the kernels.
function(tilebed_precompile target archs kernels)
  set(pack ${CMAKE_CURRENT_BINARY_DIR}/${target}.bin)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${target}.c)
  # The source names the choice, so that make too sees when it changes.
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
// Generated for the architectures @archs@ and the kernels @kernels@
__asm__(".pushsection .rodata\n"
        ".globl tb_pack_start, tb_pack_end\n"
        ".hidden tb_pack_start, tb_pack_end\n"
        "tb_pack_start: .incbin \"@pack@\"\n"
        "tb_pack_end: .popsection\n");
]])
  string(REGEX REPLACE "[, ]+" ";" archs "${archs}")
  add_custom_command(OUTPUT ${pack} DEPENDS tilebed_make_pack ${source}
                     COMMAND tilebed_make_pack ${pack} ${archs} -- ${kernels}
                     COMMENT "Precompiling kernels for ${archs}" USES_TERMINAL VERBATIM)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${pack})
  add_library(${target} OBJECT ${source})
endfunction()
