include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
install(TARGETS ${weft_targets} EXPORT weft)
install(DIRECTORY include/weft TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT weft NAMESPACE weft:: FILE weft-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/weft-config.cmake ${PROJECT_BINARY_DIR}/weft-config-version.cmake
  DESTINATION ${package_dir})

if(NOT hosted)
  return()
endif()

install(PROGRAMS tools/weft-seeds TYPE BIN)
install(FILES ${gdb_script} DESTINATION ${CMAKE_INSTALL_DATADIR}/weft)
# The prefix is the one at install time, which `--prefix` and cpack may change.
install(CODE "string(REGEX REPLACE \".*/_CPack_Packages/.*\" /usr WEFT_PREFIX \${CMAKE_INSTALL_PREFIX})
  file(INSTALL ${gdb_script} TYPE FILE RENAME libweft.so.${PROJECT_VERSION}-gdb.py DESTINATION
  \${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/gdb/auto-load\${WEFT_PREFIX}/${CMAKE_INSTALL_LIBDIR})")

find_program(WEFT_PYTHON python3)
if(WEFT_PYTHON)
  install(CODE "execute_process(COMMAND ${WEFT_PYTHON} ${PROJECT_SOURCE_DIR}/tools/reference.py man
    ${PROJECT_BINARY_DIR}/man3 COMMAND_ERROR_IS_FATAL ANY)")
  install(DIRECTORY ${PROJECT_BINARY_DIR}/man3 TYPE MAN)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_PACKAGE_CONTACT "The weft project" CACHE STRING "The package's maintainer")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdw1, libssl-dev")
  if(io_libraries)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS liburing-dev)
  endif()
  include(CPack)
endif()

# Paths are relative to the .pc file, so that `cmake --install --prefix` works.
file(RELATIVE_PATH pc_includedir
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})

list(JOIN weft_exported_flags " " pc_exported_flags)

function(weft_install_pkg_config pc_name pc_flags pc_libs)
  set(pc_self -l${pc_name} ${ARGN})
  list(GET pc_self -1 pc_self)
  configure_file(cmake/weft.pc.in ${pc_name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

if(io_libraries)
  set(io_flags -luring)
endif()
weft_install_pkg_config(weft "" "${io_flags}")
weft_install_pkg_config(weft-context "" "")
if(TARGET weft_hooks)
  weft_install_pkg_config(weft-hooks "" "-lweft ${io_flags} -ldl"
    -Wl,--push-state,--no-as-needed,-u,weft_hooks,-lweft-hooks,--pop-state)
endif()
if(TARGET weft_tls)
  weft_install_pkg_config(weft-tls "" "-lweft ${io_flags} -lssl -lcrypto")
endif()
foreach(sanitizer IN LISTS weft_sanitizers)
  string(TOUPPER WEFT_${sanitizer} macro)
  weft_install_pkg_config(weft-${sanitizer} -D${macro} "${io_flags}")
endforeach()
