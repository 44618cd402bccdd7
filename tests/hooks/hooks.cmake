set(hooks weft::hooks)
if(WEFT_TEST_GROWABLE)
  set(hooks weft_hooks_objects weft_growable_static)
endif()

add_library(blocking_library SHARED hooks/library/library.c)
target_compile_options(blocking_library PRIVATE -O2 -D_FORTIFY_SOURCE=2)
foreach(suite hooked_calls hooked_descriptors)
  add_suite(hooks/${suite}.c "harness_sockets;blocking_library;${hooks}" ${backends})
endforeach()
add_suite(hooks/lock_property.c "harness_fibers;${hooks}")
foreach(suite hooked_locks hooked_waits virtual_threads)
  add_suite(hooks/${suite}.cpp "harness_fibers;${hooks}")
endforeach()
if(WEFT_TEST_GROWABLE)
  return()
endif()

foreach(kind hooks hooks_shared)
  add_executable(indirect-${kind} hooks/library/program.c)
  target_link_libraries(indirect-${kind} blocking_library weft::${kind})
  add_test(NAME hooks.link_without_reference_to_any_hook.${kind} COMMAND indirect-${kind})
endforeach()

add_library(sequences_plugin MODULE hooks/differential/plugin.c)
foreach(kind threads fibers)
  add_executable(sequences-${kind} hooks/differential/sequences.c
    hooks/differential/identity_sequences.c hooks/differential/lock_sequences.c
    hooks/differential/socket_sequences.c hooks/differential/system_sequences.c)
  target_compile_definitions(sequences-${kind} PRIVATE _GNU_SOURCE
    PLUGIN_PATH="$<TARGET_FILE:sequences_plugin>")
  add_dependencies(sequences-${kind} sequences_plugin)
  target_link_libraries(sequences-${kind} weft::weft)
endforeach()
target_compile_definitions(sequences-fibers PRIVATE ON_FIBERS)
target_link_libraries(sequences-fibers weft::hooks)
foreach(backend IN LISTS backends)
  add_test(NAME ${backend}.hooks.fiber_results_match_thread_results COMMAND
    ${CMAKE_CURRENT_SOURCE_DIR}/hooks/differential/compare.sh $<TARGET_FILE:sequences-threads>
    $<TARGET_FILE:sequences-fibers> ${CMAKE_CROSSCOMPILING_EMULATOR})
  set_tests_properties(${backend}.hooks.fiber_results_match_thread_results PROPERTIES ENVIRONMENT
    $<$<STREQUAL:${backend},epoll>:WEFT_IO=epoll>)
endforeach()

if(WEFT_TOOLCHAIN_TESTS)
  include(clients/clients.cmake)
endif()
