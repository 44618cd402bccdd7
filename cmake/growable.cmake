# weft-cc, and the library that it links: the same sources, built by weft-cc.

# The wrapper runs on the build machine, so a cross build compiles it with that machine's compiler.
set(WEFT_HOST_CC cc CACHE STRING "The compiler that builds weft-cc when cross-compiling")
set(wrapper_compiler ${CMAKE_C_COMPILER})
if(CMAKE_CROSSCOMPILING)
  set(wrapper_compiler ${WEFT_HOST_CC})
endif()

set(default_cc ${CMAKE_C_COMPILER})
string(REGEX REPLACE "gcc([-.0-9]*)$" "g++\\1" default_cxx "${default_cc}")
string(REGEX REPLACE "/cc$" "/c++" default_cxx "${default_cxx}")
string(REGEX REPLACE "clang([^/]*)$" "clang++\\1" default_cxx "${default_cxx}")
string(REGEX MATCHALL "(^| )-B[^ ]+" target_flags "${CMAKE_EXE_LINKER_FLAGS}")
if(CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_TARGET)
  list(APPEND target_flags --target=${CMAKE_C_COMPILER_TARGET})
endif()
if(CMAKE_SYSROOT)
  list(APPEND target_flags --sysroot=${CMAKE_SYSROOT})
endif()
string(JOIN " " default_cc ${default_cc} ${target_flags})
string(JOIN " " default_cxx ${default_cxx} ${target_flags})
file(RELATIVE_PATH built_headers ${PROJECT_BINARY_DIR}/bin ${PROJECT_SOURCE_DIR}/include)
file(RELATIVE_PATH installed_headers ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH installed_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
if(io_libraries)
  set(io_flags -luring)
endif()
configure_file(cc/config.h.in bin/config.h @ONLY)

set(weft_cc ${PROJECT_BINARY_DIR}/bin/weft-cc)
include(cc/sources.cmake)
file(GLOB wrapper_headers CONFIGURE_DEPENDS cc/*.h cc/runtime/*.s src/base/split_stack_abi.h)
add_custom_command(OUTPUT ${weft_cc} ${weft_cc}.stamp BYPRODUCTS ${PROJECT_BINARY_DIR}/bin/weft-c++
  COMMAND ${wrapper_compiler} -std=gnu23 -O2 -g -Wall -Wextra $<$<BOOL:${WEFT_WERROR}>:-Werror> -D_GNU_SOURCE
    -I${PROJECT_BINARY_DIR}/bin ${wrapper_sources} -o ${weft_cc}
  COMMAND ${CMAKE_COMMAND} -E create_symlink weft-cc ${PROJECT_BINARY_DIR}/bin/weft-c++
  COMMAND ${CMAKE_COMMAND} -E touch ${weft_cc}.stamp
  DEPENDS ${wrapper_sources} ${wrapper_headers} ${PROJECT_BINARY_DIR}/bin/config.h
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(weft_cc ALL DEPENDS ${weft_cc})

# Compiles `target` with weft-cc.
function(weft_make_growable target)
  set_target_properties(${target} PROPERTIES
    C_COMPILER_LAUNCHER "${weft_cc};--wrap" CXX_COMPILER_LAUNCHER "${weft_cc};--wrap")
  add_dependencies(${target} weft_cc)
  # A new weft-cc must rebuild what it built.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:SHELL:-include ${weft_cc}.stamp>")
endfunction()

weft_add_library(weft_split_objects OBJECT ${context_sources} ${scheduler_sources})
weft_make_growable(weft_split_objects)

# The code that splits stacks has no stack checks. It must use little stack, so it is always optimised.
weft_add_library(weft_non_split_objects OBJECT ${weft_segmented_sources})
target_compile_definitions(weft_non_split_objects PRIVATE WEFT_GROWABLE)
target_compile_options(weft_non_split_objects PRIVATE
  "$<$<COMPILE_LANGUAGE:C>:-O2;-fno-lto;-fsemantic-interposition;-U_FORTIFY_SOURCE>")
set_source_files_properties(src/stack/segmented/linux/signal_interposer.c PROPERTIES COMPILE_OPTIONS -fexceptions)
set_source_files_properties(${weft_static_start_sources} PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-lto;-fno-stack-protector")
if(cpu STREQUAL x86_64)
  set_source_files_properties(src/stack/segmented/stack_split.c PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)
endif()

set(objects $<TARGET_OBJECTS:weft_split_objects> $<TARGET_OBJECTS:weft_non_split_objects>)
weft_add_library(weft_growable SHARED ${objects})
weft_add_library(weft_growable_static STATIC ${objects} ${weft_static_start_sources})
set_target_properties(weft_growable weft_growable_static PROPERTIES OUTPUT_NAME weft-growable)
set_target_properties(weft_growable PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# No version script: a versioned sigaction would not replace the C library's.
target_link_options(weft_growable PRIVATE "LINKER:-z,nodelete,-z,now")

install(TARGETS weft_growable weft_growable_static)
install(PROGRAMS ${weft_cc} ${PROJECT_BINARY_DIR}/bin/weft-c++ TYPE BIN)
