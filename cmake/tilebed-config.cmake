# find_package(tilebed) gives the targets tilebed::tilebed (shared), tilebed::static and tilebed::command,
# and the functions tilebed_add_subject and tilebed_add_cases.
include(${CMAKE_CURRENT_LIST_DIR}/tilebed-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/subjects.cmake)
