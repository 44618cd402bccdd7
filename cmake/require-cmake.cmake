# Must run on any version of CMake, both as a script and before cmake_minimum_required.
if(CMAKE_VERSION VERSION_LESS 4.4)
  message(FATAL_ERROR "weft needs CMake 4.4 or newer, but ${CMAKE_COMMAND} is ${CMAKE_VERSION}.\n"
    "Install it from https://cmake.org/download, or with GCC 16 through micromamba:\n"
    "  tools/install-toolchain.sh ~/weft-tools && export PATH=~/weft-tools/bin:$PATH")
endif()
