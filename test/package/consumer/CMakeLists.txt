# Another project, which uses tilebed from TILEBED_URL if that is set, or else as it is installed.
cmake_minimum_required(VERSION 3.25)
project(consumer C)

if(TILEBED_URL)
  include(FetchContent)
  FetchContent_Declare(tilebed GIT_REPOSITORY ${TILEBED_URL} GIT_TAG main)
  FetchContent_MakeAvailable(tilebed)
else()
  find_package(tilebed 0.1 REQUIRED)
endif()

add_executable(with_shared consumer.c)
target_link_libraries(with_shared PRIVATE tilebed::tilebed)

add_executable(with_static consumer.c)
target_link_libraries(with_static PRIVATE tilebed::static)

enable_testing()
tilebed_add_subject(own_kernel SOURCES ${SUBJECT} LEVEL quick)
