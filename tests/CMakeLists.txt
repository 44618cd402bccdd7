enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
option(WEFT_TOOLCHAIN_TESTS "Also run the tests that call compilers and other tools" OFF)
set(WEFT_TEST_WRAPPER "" CACHE STRING "A command to run each test under, such as valgrind")

add_library(harness STATIC support/harness.c)
add_library(harness_fibers STATIC support/fibers.c)
target_include_directories(harness PUBLIC support ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(harness PUBLIC _GNU_SOURCE
  $<$<BOOL:${CMAKE_CROSSCOMPILING}>:TESTS_EMULATED>)
if(CMAKE_C_FLAGS MATCHES "-fsanitize=(address|thread|leak)")
  target_compile_definitions(harness PUBLIC TESTS_SANITIZED)
endif()
target_link_libraries(harness_fibers PUBLIC harness weft::weft)

add_library(harness_sockets OBJECT support/sockets.c)
target_link_libraries(harness_sockets PUBLIC harness_fibers ${CMAKE_DL_LIBS})

function(add_case test suite name environment)
  add_test(NAME ${test} COMMAND ${WEFT_TEST_WRAPPER} ${CMAKE_CROSSCOMPILING_EMULATOR}
    $<TARGET_FILE:test-${suite}> ${name})
  set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 ENVIRONMENT "${environment}")
  if(name MATCHES "^a_million") # these need two CPUs, or much of the memory, to themselves
    set_tests_properties(${test} PROPERTIES RUN_SERIAL ON)
  endif()
endfunction()

# Each TEST in a file becomes a test of its own, or one for each back end that follows the library.
function(add_suite source library)
  cmake_path(GET source STEM suite)
  add_executable(test-${suite} ${source})
  target_link_libraries(test-${suite} harness ${library} m)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} declarations REGEX "^[A-Z_]*TEST\\(")
  foreach(declaration IN LISTS declarations)
    string(REGEX REPLACE ".*\\((.*)\\)" "\\1" name ${declaration})
    if(NOT ARGN)
      add_case(${suite}.${name} ${suite} ${name} "")
    endif()
    foreach(backend IN LISTS ARGN)
      add_case(${backend}.${suite}.${name} ${suite} ${name} WEFT_IO=${backend})
    endforeach()
  endforeach()
endfunction()

# These link the context layer alone, which proves that it needs no scheduler.
file(GLOB suites CONFIGURE_DEPENDS context/*.c)
foreach(source IN LISTS suites)
  add_suite(${source} weft::context)
endforeach()

file(GLOB suites CONFIGURE_DEPENDS sched/*.c sched/*.cpp sync/*.c)
foreach(source IN LISTS suites)
  add_suite(${source} harness_fibers)
endforeach()

set(backends epoll)
if(io_libraries AND NOT WEFT_TEST_WRAPPER) # valgrind cannot wait in a ring
  list(APPEND backends uring)
endif()
file(GLOB suites CONFIGURE_DEPENDS io/*.c)
foreach(source IN LISTS suites)
  add_suite(${source} harness_sockets ${backends})
endforeach()

add_subdirectory(ports)

target_include_directories(test-internals PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(test-context PRIVATE -fno-omit-frame-pointer)

if(WEFT_TOOLCHAIN_TESTS)
  file(GLOB scripts CONFIGURE_DEPENDS toolchain/*.sh)
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    add_test(NAME toolchain.${name} COMMAND ${script} ${PROJECT_BINARY_DIR})
    set_tests_properties(toolchain.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
  set(servers ${CMAKE_CURRENT_SOURCE_DIR}/servers/servers.py ${PROJECT_BINARY_DIR}/examples)
  add_test(NAME servers.default COMMAND ${servers})
  add_test(NAME servers.epoll COMMAND ${CMAKE_COMMAND} -E env WEFT_IO=epoll ${servers})
endif()
