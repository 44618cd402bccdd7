# The libraries for Linux.
include(CheckCCompilerFlag)
include(CheckFunctionExists)
include(CheckSymbolExists)
find_package(Threads REQUIRED)

check_symbol_exists(WEFT_GROWABLE "" WEFT_COMPILER_IS_WRAPPER)
if(WEFT_COMPILER_IS_WRAPPER)
  message(FATAL_ERROR "weft itself must be built with gcc or clang. With weft-cc, use the installed library.")
endif()

set(context_sources ${weft_context_sources})
set(scheduler_sources ${weft_scheduler_sources})
set(gdb_script ${PROJECT_SOURCE_DIR}/tools/weft-gdb.py)
set_source_files_properties(src/debug/gdb_layout.c PROPERTIES
  COMPILE_DEFINITIONS WEFT_GDB_SCRIPT="${gdb_script}" OBJECT_DEPENDS ${gdb_script})

if(WEFT_URING)
  find_library(WEFT_URING_LIBRARY uring)
  set(CMAKE_REQUIRED_LIBRARIES ${WEFT_URING_LIBRARY})
  if(WEFT_URING_LIBRARY)
    check_function_exists(io_uring_submit_and_get_events WEFT_HAS_URING) # liburing 2.3
  endif()
  unset(CMAKE_REQUIRED_LIBRARIES)
endif()
set(io_libraries "")
if(WEFT_URING AND WEFT_HAS_URING)
  list(APPEND scheduler_sources ${weft_uring_sources})
  set(io_libraries ${WEFT_URING_LIBRARY})
else()
  message(STATUS "weft: building without io_uring, which needs liburing 2.3")
endif()

# Without stack probes a large frame can skip the guard, so users are given the flag too.
set(CMAKE_REQUIRED_FLAGS -Werror)
check_c_compiler_flag(-fstack-clash-protection WEFT_HAS_STACK_PROBES)
check_c_compiler_flag(-fno-plt WEFT_HAS_NO_PLT) # clang warns that it is unused on RISC-V
unset(CMAKE_REQUIRED_FLAGS)
set(weft_exported_flags "")
if(WEFT_HAS_STACK_PROBES)
  set(weft_exported_flags -fstack-clash-protection)
endif()

# clang 22 miscompiles some functions whose prologue has a probe loop; see docs/building.md. Probing
# once per WEFT_GUARD_SIZE bytes leaves no such loop in a frame of up to 512 KiB.
set(clang_flags "")
if(cpu STREQUAL x86_64)
  set(clang_flags -mstack-probe-size=65536)
endif()

# Without unwind tables in C code, a C++ exception would end the program before weft could name the
# fiber. Other CPUs have them by default.
if(cpu MATCHES "riscv|arm")
  list(APPEND weft_exported_flags -funwind-tables)
endif()

# -fno-plt: lazy binding would take 3 KiB of some fiber's stack.
# -fno-tree-slp-vectorize: pairing the stores of two pointers lengthens every queue operation.
set(private_flags
  ${cpu_flags} $<$<BOOL:${WEFT_HAS_NO_PLT}>:-fno-plt> -fno-semantic-interposition -fno-tree-slp-vectorize)

function(weft_add_library target kind)
  add_library(${target} ${kind} ${ARGN})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE src)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64
    $<$<BOOL:${io_libraries}>:WEFT_URING>)
  target_compile_options(${target}
    PUBLIC "$<$<COMPILE_LANGUAGE:C,CXX>:${weft_exported_flags}>"
           "$<$<OR:$<COMPILE_LANG_AND_ID:C,Clang>,$<COMPILE_LANG_AND_ID:CXX,Clang>>:${clang_flags}>"
    PRIVATE "$<$<COMPILE_LANGUAGE:C>:${private_flags}>")
  target_link_libraries(${target} PUBLIC Threads::Threads)
  if(NOT target MATCHES context)
    target_link_libraries(${target} PRIVATE ${io_libraries} ${CMAKE_DL_LIBS})
  endif()
endfunction()

weft_add_library(weft_context_objects OBJECT ${context_sources})
weft_add_library(weft_scheduler_objects OBJECT ${scheduler_sources})
set(objects $<TARGET_OBJECTS:weft_context_objects> $<TARGET_OBJECTS:weft_scheduler_objects>)

weft_add_library(weft_context STATIC $<TARGET_OBJECTS:weft_context_objects>)
weft_export_library(weft_context context weft-context)
weft_add_library(weft_static STATIC ${objects})
weft_export_library(weft_static weft weft)

weft_add_library(weft_shared SHARED ${objects})
weft_export_library(weft_shared shared weft)
# Inline calls depend on the library's layouts, so each minor version has its own soname.
set_target_properties(weft_shared PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# nodelete: the fault handler and the thread destructors outlive a dlclose.
target_link_options(weft_shared PRIVATE
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/weft.map,-z,nodelete,-z,now")

set(weft_sanitizers "")
if(WEFT_SANITIZER_LIBRARIES AND NOT CMAKE_C_FLAGS MATCHES "-fsanitize=")
  set(weft_sanitizers asan tsan)
  foreach(sanitizer IN LISTS weft_sanitizers)
    string(TOUPPER WEFT_${sanitizer} macro)
    weft_add_library(weft_${sanitizer} STATIC ${context_sources} ${scheduler_sources})
    target_compile_definitions(weft_${sanitizer} PUBLIC ${macro})
    weft_export_library(weft_${sanitizer} ${sanitizer} weft-${sanitizer})
  endforeach()
  # ASan needs only annotations at switches. TSan must also instrument the library's atomics.
  target_compile_options(weft_tsan PRIVATE $<$<COMPILE_LANGUAGE:C>:-fsanitize=thread>)
endif()

include(cmake/components.cmake)
