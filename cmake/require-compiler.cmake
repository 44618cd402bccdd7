# Stops with installation instructions unless the compiler for `language` is recent enough.
function(weft_require_compiler language)
  set(minimum_Clang 22)
  set(minimum_GNU 16)
  string(CONCAT instructions
    "Install either and select it with CC, as on Debian:\n"
    "  sudo apt-get install clang-22 && make run CC=clang-22\n"
    "Where the distribution has no GCC 16, this installs it through micromamba:\n"
    "  tools/install-toolchain.sh ~/weft-tools && export PATH=~/weft-tools/bin:$PATH\n"
    "If you run cmake yourself, pass --fresh after changing the compiler.")
  if(CMAKE_CROSSCOMPILING)
    set(minimum_GNU 13) # vendors' toolchains lag behind
    set(instructions "tools/need-target.sh installs a compiler for each supported target.")
  endif()

  set(id ${CMAKE_${language}_COMPILER_ID})
  set(version ${CMAKE_${language}_COMPILER_VERSION})
  if(NOT DEFINED minimum_${id} OR version VERSION_LESS minimum_${id})
    message(FATAL_ERROR "weft needs GCC ${minimum_GNU} or clang ${minimum_Clang}, or newer, but "
      "${CMAKE_${language}_COMPILER} is ${id} ${version}.\n${instructions}")
  endif()
endfunction()
