# Programs for the boards of cmake/qemu-board.cmake. They link no C library.
file(GLOB machine CONFIGURE_DEPENDS boards/${CMAKE_SYSTEM_PROCESSOR}*)
add_library(board OBJECT boards/board.c boards/printf.c ${machine})
target_include_directories(board PUBLIC boards)
target_link_libraries(board PUBLIC weft::weft ${WEFT_BOARD_LIBRARIES})
target_link_options(board PUBLIC -nostdlib -T${CMAKE_CURRENT_SOURCE_DIR}/boards/board.ld
  LINKER:--defsym=origin=${WEFT_BOARD_ORIGIN},--gc-sections,--no-warn-rwx-segments,-z,noexecstack)

add_executable(sensor sensor.c)
target_link_libraries(sensor board)
add_custom_target(run-sensor COMMAND sensor USES_TERMINAL)
