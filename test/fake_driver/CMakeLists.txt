# A stand-in for libcuda.so.1, in a folder of its own so that only a test that asks for it gets it.
add_library(tilebed_fake_driver MODULE fake_driver.c unsupported.c)
target_link_libraries(tilebed_fake_driver PRIVATE tilebed_headers)
set_target_properties(tilebed_fake_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)

add_dependencies(tilebed_tests tilebed_fake_driver)
target_compile_definitions(tilebed_tests PRIVATE TB_FAKE_DRIVER="$<TARGET_FILE:tilebed_fake_driver>")
