# cross.sh runs these, and compares the scenarios' output with the native build's.
file(GLOB sources CONFIGURE_DEPENDS scenarios/*.c)
add_executable(scenarios ${sources})
if(hosted)
  target_sources(scenarios PRIVATE linux.c ${PROJECT_SOURCE_DIR}/examples/firmware/boards/printf.c)
  target_include_directories(scenarios PRIVATE ${PROJECT_SOURCE_DIR}/examples/firmware/boards)
  target_link_libraries(scenarios weft::weft)
  add_test(NAME ports.scenarios COMMAND ${WEFT_TEST_WRAPPER} ${CMAKE_CROSSCOMPILING_EMULATOR}
    $<TARGET_FILE:scenarios>)
else()
  target_link_libraries(scenarios board)
  file(GLOB sources CONFIGURE_DEPENDS firmware/*.c)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source} scenarios/support.c)
    target_link_libraries(${name} board)
  endforeach()
  target_link_options(smallest PRIVATE LINKER:-Map=${CMAKE_CURRENT_BINARY_DIR}/smallest.map)
  if(WEFT_BOARD MATCHES "cortex-m(33|55)")
    add_executable(overflow_on_psp firmware/overflow.c scenarios/support.c)
    target_link_libraries(overflow_on_psp board)
    target_compile_definitions(overflow_on_psp PRIVATE ON_PROCESS_STACK)
  endif()
  if(WEFT_BOARD MATCHES "rv32imc|windowed") # the ESP32-C3's CPU, and the ESP32's
    add_subdirectory(idf)
  endif()
endif()

list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/emulator "${emulator}\n")

# cross.sh builds each injected fault with this: the arguments before the sources, and those after.
if(CMAKE_CROSSCOMPILING)
  set(link_arguments $<TARGET_FILE:weft_static>)
  if(hosted)
    list(PREPEND link_arguments -D_GNU_SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/linux.c
      ${PROJECT_SOURCE_DIR}/examples/firmware/boards/printf.c)
  else()
    list(PREPEND link_arguments "$<JOIN:$<TARGET_OBJECTS:board>, >")
    get_target_property(link_options board INTERFACE_LINK_OPTIONS)
    list(TRANSFORM link_options REPLACE "^LINKER:" "-Wl,")
    list(APPEND link_arguments ${WEFT_BOARD_LIBRARIES} ${link_options})
  endif()
  # WEFT_ASSERTIONS must match the library's, since the overlay sources are linked with it.
  file(GENERATE OUTPUT compiler CONTENT
    "${CMAKE_C_COMPILER} ${CMAKE_C_FLAGS} -std=gnu2x $<$<BOOL:${WEFT_ASSERTIONS}>:-DWEFT_ASSERTIONS>\n")
  list(JOIN link_arguments " " link_arguments)
  file(GENERATE OUTPUT link-arguments CONTENT "${link_arguments}\n")
endif()
