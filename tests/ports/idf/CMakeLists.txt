# Builds the ESP-IDF component from its own CMakeLists.txt, against the mock.
set(mock_headers ${CMAKE_CURRENT_SOURCE_DIR}/include)

set(ESP_PLATFORM 1)
set(COMPONENT_LIB idf_weft)
string(COMPARE EQUAL ${cpu} xtensa CONFIG_IDF_TARGET_ARCH_XTENSA)

# One board builds it as a managed dependency, of which only the manifest's directory is copied. The
# other builds it as an entry of EXTRA_COMPONENT_DIRS.
if(cpu STREQUAL riscv)
  set(COMPONENT_DIR ${PROJECT_SOURCE_DIR})
  file(STRINGS ${COMPONENT_DIR}/idf_component.yml version REGEX "^version: ")
  if(NOT version STREQUAL "version: \"${PROJECT_VERSION}\"")
    message(FATAL_ERROR "idf_component.yml has ${version}, expected ${PROJECT_VERSION}")
  endif()
else()
  set(COMPONENT_DIR ${PROJECT_SOURCE_DIR}/esp-idf/weft)
endif()

function(idf_component_register)
  cmake_parse_arguments(PARSE_ARGV 0 idf "" "KCONFIG" "SRCS;INCLUDE_DIRS;PRIV_INCLUDE_DIRS;PRIV_REQUIRES")
  if(NOT EXISTS ${idf_KCONFIG})
    message(FATAL_ERROR "KCONFIG is '${idf_KCONFIG}', which does not exist")
  endif()
  add_library(idf_weft STATIC ${idf_SRCS})
  target_include_directories(idf_weft PUBLIC ${idf_INCLUDE_DIRS} PRIVATE ${idf_PRIV_INCLUDE_DIRS} ${mock_headers})
  target_compile_options(idf_weft PRIVATE -ffunction-sections $<$<COMPILE_LANGUAGE:C>:-std=gnu17>)
endfunction()
add_subdirectory(${COMPONENT_DIR} component)

get_target_property(board_sources board SOURCES)
list(TRANSFORM board_sources PREPEND ${PROJECT_SOURCE_DIR}/examples/firmware/ REGEX "^boards/")
foreach(call now mask unmask idle panic)
  set_property(SOURCE ${board_sources} APPEND PROPERTY COMPILE_DEFINITIONS weft_board_${call}=mock_${call})
endforeach()
add_executable(idf component.c mock.c ../scenarios/support.c ${board_sources})
target_include_directories(idf PRIVATE $<TARGET_PROPERTY:board,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_options(idf PRIVATE $<TARGET_PROPERTY:board,INTERFACE_LINK_OPTIONS>)
target_link_libraries(idf idf_weft ${WEFT_BOARD_LIBRARIES})
