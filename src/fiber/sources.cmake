weft_add_sources("scheduler;firmware"
  wait.c)
