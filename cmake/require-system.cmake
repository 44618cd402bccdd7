# Sets `hosted` to ON for Linux and to OFF for firmware, and stops on any other hosted system.
# Firmware is not matched by name, because each RTOS chooses its own CMAKE_SYSTEM_NAME.
set(unsupported_systems
  "Windows.*|CYGWIN|MSYS|Darwin|(i|tv|watch|vision)OS|.*BSD|DragonFly|SunOS|AIX|Haiku|Fuchsia|GNU|Android")
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(hosted ON)
elseif(CMAKE_CROSSCOMPILING AND NOT CMAKE_SYSTEM_NAME MATCHES "^(${unsupported_systems})$")
  set(hosted OFF)
else()
  message(FATAL_ERROR "weft does not support ${CMAKE_SYSTEM_NAME}: it needs Linux, bare metal or an RTOS.\n"
    "For firmware, use a toolchain file that sets CMAKE_SYSTEM_NAME to Generic or to the RTOS's name.")
endif()
