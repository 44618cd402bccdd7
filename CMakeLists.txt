cmake_minimum_required(VERSION 3.21)
project(weft VERSION 0.1.0 DESCRIPTION "Stackful fibers for C" LANGUAGES C ASM)

option(BUILD_TESTING "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BENCHMARKS "Build weft's side of the benchmarks" OFF)
option(WEFT_SANITIZER_LIBRARIES "Also build libweft-asan and libweft-tsan" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
add_compile_options(-Wall -Wextra $<$<BOOL:${WEFT_WERROR}>:-Werror>)

include(cmake/libraries.cmake)
include(cmake/install.cmake)

if(WEFT_EXAMPLES)
  add_subdirectory(examples)
endif()
if(WEFT_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(BUILD_TESTING AND PROJECT_IS_TOP_LEVEL)
  enable_testing()
  add_subdirectory(tests)
endif()
