/* The C library's mutexes, as fibers use them.
 *
 * A fiber takes a mutex only with the real trylock, and parks while that fails. A mutex whose owner
 * the kernel or another process must know belongs to the fiber's proxy thread instead.
 *
 * Fibers that share a descriptor are one owner to the C library. So a private mutex also records
 * the fiber that holds it, in a word that otherwise only a robust mutex uses. */
#ifndef WEFT_HOOKS_HOOKED_MUTEX_H
#define WEFT_HOOKS_HOOKED_MUTEX_H

#include "hooks/lock_wait.h"

#include <pthread.h>

/* glibc's flags in `__kind`. */
enum : int {
    WEFT_MUTEX_TYPE_MASK = 3,
    WEFT_MUTEX_KERNEL_FLAGS = 16 | 32 | 64, /* robust, priority-inheriting, priority ceiling */
    WEFT_MUTEX_SHARED = 128,
};

static inline int weft_get_mutex_kind(const pthread_mutex_t *mutex)
{
    return weft_load(&mutex->__data.__kind, RELAXED);
}

static inline bool weft_is_private_mutex(const pthread_mutex_t *mutex)
{
    return !(weft_get_mutex_kind(mutex) & (WEFT_MUTEX_KERNEL_FLAGS | WEFT_MUTEX_SHARED));
}

/* These bracket a real condition wait, which releases `mutex` without passing through the hooks.
 * They do nothing unless it is private. */
void weft_begin_unhooked_release(pthread_mutex_t *mutex);
void weft_end_unhooked_release(pthread_mutex_t *mutex);

/* False if `mutex` is private, and an unlock by the caller would fail. */
bool weft_may_unlock_mutex(pthread_mutex_t *mutex);

/* Makes the caller the owner of a private `mutex` that its fiber or its proxy thread has locked. */
void weft_take_over_mutex(pthread_mutex_t *mutex);

#endif
