weft_add_sources("context;firmware"
  assert.c)
weft_add_sources(context
  backoff.c
  build_flavour.c
  log_line.c
  spinlock.c)
