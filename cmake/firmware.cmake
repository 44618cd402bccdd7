# The library for bare metal or an RTOS: one static archive, of which the linker takes what is used.
add_library(weft_static STATIC ${weft_firmware_sources})
target_include_directories(weft_static
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_compile_options(weft_static PRIVATE -ffunction-sections -fdata-sections)

# When built for size, prologues share libgcc's routines, which saves a tenth of the code.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
if(cpu STREQUAL riscv AND "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${build_type}}" MATCHES "-O[sz]")
  target_compile_options(weft_static PRIVATE -msave-restore)
endif()
weft_export_library(weft_static weft weft)
