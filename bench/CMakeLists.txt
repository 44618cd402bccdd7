file(GLOB sources CONFIGURE_DEPENDS weft/*.c)

# One program for each way of calling the library.
foreach(interface inline shared twins)
  add_executable(bench-${interface} ${sources})
endforeach()
target_link_libraries(bench-inline weft::weft)
target_link_libraries(bench-shared weft::shared)
target_link_libraries(bench-twins weft::shared)
target_compile_definitions(bench-twins PRIVATE WEFT_NO_INLINE)

if(TARGET weft_growable)
  add_executable(bench-growable ${sources})
  target_link_libraries(bench-growable weft_growable)
  weft_make_growable(bench-growable)
endif()

add_executable(bench-load network/load.c)
if(io_libraries)
  add_executable(bench-floor network/floor.c)
  target_compile_definitions(bench-floor PRIVATE _GNU_SOURCE)
  target_link_libraries(bench-floor ${io_libraries})
endif()
