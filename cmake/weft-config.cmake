include(CMakeFindDependencyMacro)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  find_dependency(Threads)
  find_package(OpenSSL 3 QUIET) # for weft::tls alone
endif()
include(${CMAKE_CURRENT_LIST_DIR}/weft-targets.cmake)
