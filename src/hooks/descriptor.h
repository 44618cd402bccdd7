/* The C library's thread descriptors that virtual threads use. */
#ifndef WEFT_HOOKS_DESCRIPTOR_H
#define WEFT_HOOKS_DESCRIPTOR_H

#include <pthread.h>

bool weft_is_virtual_thread_id(pthread_t thread);

/* glibc changes credentials by signalling every thread and waiting for each. A thread that is
 * giving up its descriptor would not respond, so these bracket such a change. */
void weft_lock_descriptors(void);
void weft_unlock_descriptors(void);

#endif
