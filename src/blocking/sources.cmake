weft_add_sources(scheduler
  job_queue.c
  thread_pool.c)
