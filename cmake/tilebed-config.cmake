# find_package(tilebed) gives the targets tilebed::tilebed (shared), tilebed::static and tilebed::command.
include(${CMAKE_CURRENT_LIST_DIR}/tilebed-targets.cmake)
