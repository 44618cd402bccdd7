# Sets `variable` to the list of words that `tools/target-tool.sh target tool` prints.
function(weft_get_target_tool variable target tool)
  execute_process(COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../tools/target-tool.sh "${target}" ${tool}
    OUTPUT_VARIABLE command COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(command UNIX_COMMAND "${command}")
  set(${variable} ${command} PARENT_SCOPE)
endfunction()
