# The installed package. Every path in it is relative, so the prefix can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tilebed)

install(TARGETS tilebed tilebed_static tilebed_command EXPORT tilebed INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET tilebed_cublas)
  install(TARGETS tilebed_cublas EXPORT tilebed)
endif()
install(TARGETS tilebed_cudart DESTINATION ${CMAKE_INSTALL_BINDIR}/../lib/tilebed/simulate) # where the command looks
install(DIRECTORY lib/include/ TYPE INCLUDE)

# The manual comes with every file that it links to, each where the link expects it.
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC REGEX "examples/(CMakeLists.txt|timed)" EXCLUDE)
file(GLOB pages CONFIGURE_DEPENDS README.md docs/*.md)
foreach(page IN LISTS pages)
  cmake_path(GET page PARENT_PATH folder)
  file(READ ${page} text)
  string(REPLACE "](" "<link>" text "${text}") # a bracket would upset CMake's lists
  string(REGEX MATCHALL "<link>[-A-Za-z0-9_./]+[#)]" links "${text}")
  list(TRANSFORM links REPLACE "^<link>(.*).$" "${folder}/\\1")
  foreach(linked IN LISTS links)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${linked})
    cmake_path(GET path PARENT_PATH destination)
    install(FILES ${linked} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${destination} OPTIONAL)
  endforeach()
endforeach()

# The Toolkit stays where it is, but libraries that ./run fetched would go with the checkout, so they come along.
cmake_path(IS_PREFIX PROJECT_SOURCE_DIR ${TILEBED_CUDA_LIBRARY_DIR} cuda_was_fetched)
if(cuda_was_fetched)
  install(DIRECTORY ${TILEBED_CUDA_LIBRARY_DIR}/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/tilebed FILES_MATCHING
          REGEX "/lib(nvrtc|nvrtc-builtins|curand)\\.so")
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET tilebed PROPERTY INSTALL_RPATH $ORIGIN/tilebed)
  set_property(TARGET tilebed_command PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib}/tilebed)
else()
  set_property(TARGET tilebed_command PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
endif()

install(EXPORT tilebed NAMESPACE tilebed:: FILE tilebed-targets.cmake DESTINATION ${config_dir})
write_basic_package_version_file(tilebed-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/tilebed-config.cmake cmake/subjects.cmake cmake/listed_tests.cmake.in
        ${PROJECT_BINARY_DIR}/tilebed-config-version.cmake DESTINATION ${config_dir})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tilebed.pc.in tilebed.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tilebed.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_FILE_NAME tilebed-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
