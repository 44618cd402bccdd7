file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} weft::weft)
endforeach()

add_executable(bugs debugging/bugs.c)
target_link_libraries(bugs weft::weft)
target_compile_options(bugs PRIVATE -g)

function(add_server name)
  add_executable(${name} servers/server.c ${ARGN})
  target_link_libraries(${name} weft::weft)
endfunction()

add_server(echo_server servers/echo_server.c)
add_server(tcp_proxy servers/tcp_proxy.c)

find_library(WEFT_HTTP_PARSER http_parser)
if(WEFT_HTTP_PARSER AND TARGET weft_tls)
  add_server(http_server servers/http/main.c servers/http/metrics.c servers/http/request.c
    servers/http/site.c servers/http/stream.c)
  target_link_libraries(http_server weft::tls ${WEFT_HTTP_PARSER})
else()
  message(STATUS "weft: skipping the HTTP example, which needs http-parser and OpenSSL")
endif()
