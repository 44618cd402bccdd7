# Compares the split-stack and non-split builds of generated programs. Seven seeds cover every optimisation level.
function(add_generated_test name compiler)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
  add_test(NAME generated.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/growable/generated/compare.py
    ${weft_cc} "${compiler}" "--emulator=${emulator}" ${ARGN})
endfunction()

if(WEFT_TOOLCHAIN_TESTS)
  add_generated_test(gcc gcc)
  # This seed sets the stack pointer from the result of memcpy.
  add_generated_test(gcc_restore gcc --seed=1031 --count=1)
  add_generated_test(clang clang-22)
elseif(CMAKE_CROSSCOMPILING)
  add_generated_test(${cpu} "${default_cc}" --seed=2 --count=3)
endif()
