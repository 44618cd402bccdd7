find_package(PkgConfig)

add_library(clients_driver OBJECT clients/driver.c)
target_link_libraries(clients_driver PUBLIC harness_fibers)

# Adds the test clients.${name}, which runs clients/${source}.c without and with the hooks. It is
# skipped if `library`, from the Debian package `package`, was not found.
function(add_workload name source library package)
  if(NOT TARGET ${library})
    add_test(NAME clients.${name} COMMAND sh -c "echo 'skipped: ${package} is not installed'; exit 77")
  else()
    add_library(clients_${name} OBJECT clients/${source}.c)
    target_link_libraries(clients_${name} PUBLIC harness ${library})
    foreach(kind threads fibers)
      add_executable(clients-${name}-${kind})
      target_link_libraries(clients-${name}-${kind} clients_${name} clients_driver)
    endforeach()
    target_link_libraries(clients-${name}-fibers weft::hooks)
    add_test(NAME clients.${name}
      COMMAND ${CMAKE_CURRENT_LIST_DIR}/clients.sh ${PROJECT_BINARY_DIR} ${name})
  endif()
  set_tests_properties(clients.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

foreach(module hiredis libpq libcurl openssl sqlite3 lua5.4 jemalloc)
  pkg_check_modules(client_${module} QUIET IMPORTED_TARGET ${module})
endforeach()

find_library(WEFT_JEMALLOC_ARCHIVE NAMES libjemalloc_pic.a libjemalloc.a)
if(WEFT_JEMALLOC_ARCHIVE)
  add_library(jemalloc_static INTERFACE)
  target_link_libraries(jemalloc_static INTERFACE ${WEFT_JEMALLOC_ARCHIVE} m)
endif()

if(TARGET PkgConfig::client_openssl)
  add_executable(clients-tls_server clients/tls_server.c)
  target_link_libraries(clients-tls_server harness_fibers PkgConfig::client_openssl)
endif()

add_workload(hiredis hiredis PkgConfig::client_hiredis libhiredis-dev)
add_workload(libpq libpq PkgConfig::client_libpq libpq-dev)
add_workload(libcurl libcurl PkgConfig::client_libcurl libcurl4-openssl-dev)
add_workload(openssl openssl PkgConfig::client_openssl libssl-dev)
add_workload(sqlite sqlite PkgConfig::client_sqlite3 libsqlite3-dev)
add_workload(lua lua PkgConfig::client_lua5.4 liblua5.4-dev)
add_workload(jemalloc_shared jemalloc PkgConfig::client_jemalloc libjemalloc-dev)
add_workload(jemalloc_static jemalloc jemalloc_static libjemalloc-dev)
