weft_add_sources(tls
  tls_config.c
  tls_connection.c
  tls_openssl_call.c
  tls_operation.c
  tls_transport.c
  tls_write.c)
