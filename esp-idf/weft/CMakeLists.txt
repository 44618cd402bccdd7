# The ESP-IDF component. It builds the sources of the checkout that it is in. The component's directory
# is either this one or the checkout's root, whose CMakeLists.txt includes this file.
if(CONFIG_IDF_TARGET_ARCH_XTENSA)
  set(cpu xtensa)
else()
  set(cpu riscv)
endif()
get_filename_component(component_directory ${CMAKE_CURRENT_LIST_DIR} REALPATH)
include(${component_directory}/../../cmake/sources.cmake)

idf_component_register(
  SRCS ${weft_firmware_sources} ${component_directory}/freertos.c
  INCLUDE_DIRS ${component_directory}/include ${component_directory}/../../include
  PRIV_INCLUDE_DIRS ${component_directory}/../../src
  PRIV_REQUIRES esp_timer
  KCONFIG ${component_directory}/Kconfig)

# ESP-IDF 5 compiles as C17, and GCC 13 has only this name for C23.
target_compile_options(${COMPONENT_LIB} PRIVATE $<$<COMPILE_LANGUAGE:C>:-std=gnu2x>)
target_compile_definitions(${COMPONENT_LIB} PRIVATE WEFT_RTOS)
