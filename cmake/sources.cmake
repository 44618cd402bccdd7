# Sets weft_GROUP_sources for each group below, for the CPU family in `cpu`. Each module lists its own
# files in its sources.cmake. ESP-IDF includes this too, with its own older CMake.
#
#   context        libweft-context, and so libweft
#   scheduler      the rest of libweft
#   uring          added to libweft when liburing is found
#   segmented      added to libweft-growable, and compiled without stack checks
#   static_start   added to its static archive alone
#   hooks, tls     libweft-hooks and libweft-tls
#   firmware       the whole library for bare metal or an RTOS

# Usage: weft_add_sources(GROUP[;GROUP] FILE...), with paths relative to the calling file.
function(weft_add_sources groups)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
  foreach(group IN LISTS groups)
    set(weft_${group}_sources ${weft_${group}_sources} ${ARGN} PARENT_SCOPE)
  endforeach()
endfunction()

set(weft_source_groups context scheduler uring segmented static_start hooks tls firmware)
foreach(group IN LISTS weft_source_groups)
  set(weft_${group}_sources "")
endforeach()
get_filename_component(weft_source_directory ${CMAKE_CURRENT_LIST_DIR}/../src ABSOLUTE)
foreach(module base arch os stack context fiber sched sync blocking io debug hooks tls)
  include(${weft_source_directory}/${module}/sources.cmake)
endforeach()
