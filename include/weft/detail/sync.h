/* The inline definitions of <weft/sync.h>. */
#ifndef WEFT_DETAIL_SYNC_H
#define WEFT_DETAIL_SYNC_H

#include <weft/detail/block.h>

WEFT_BEGIN_DECLS

WEFT_API weft_execution_context *weft_detail_mutex_lock(weft_op *op, weft_mutex *mutex);
WEFT_API void weft_detail_mutex_unlock(weft_mutex *mutex);
WEFT_API weft_execution_context *weft_detail_cond_wait(weft_op *op, weft_cond *cond,
                                                       weft_mutex *mutex);
WEFT_API weft_execution_context *weft_detail_read_lock(weft_op *op, weft_rwlock *lock);
WEFT_API weft_execution_context *weft_detail_write_lock(weft_op *op, weft_rwlock *lock);
WEFT_API weft_execution_context *weft_detail_sem_wait(weft_op *op, weft_sem *sem);
WEFT_API weft_execution_context *weft_detail_event_wait(weft_op *op, weft_event *event);
WEFT_API weft_execution_context *weft_detail_waitgroup_wait(weft_op *op, weft_waitgroup *group);
WEFT_API weft_execution_context *weft_detail_barrier_wait(weft_op *op, weft_barrier *barrier,
                                                          unsigned parties);

/* A mutex's first word is NULL while it is unlocked. Otherwise it is the owner's execution context,
 * with the low bit set if an unlock must wake a waiter. */
#define WEFT_DETAIL_MUTEX_OWNER ((void *)weft_arch_get_thread_state()->running)

/* `order` is a constant. On firmware only fibers use a mutex and none is preempted, so no atomic
 * instruction is needed. */
WEFT_DETAIL bool weft_detail_mutex_cas(weft_mutex *mutex, void *expected, void *desired, int order)
{
#if WEFT_FIRMWARE
    (void)order;
    if (mutex->opaque[0] != expected)
        return false;
    mutex->opaque[0] = desired;
    return true;
#else
    return __atomic_compare_exchange_n(&mutex->opaque[0], &expected, desired, false, order,
                                       __ATOMIC_RELAXED);
#endif
}

WEFT_INLINE bool weft_mutex_trylock(weft_mutex *mutex)
{
    return !__atomic_load_n(&mutex->opaque[0], __ATOMIC_RELAXED) &&
           weft_detail_mutex_cas(mutex, NULL, WEFT_DETAIL_MUTEX_OWNER, __ATOMIC_ACQUIRE);
}

/* This consumes budget. Otherwise a loop that polls under a mutex would starve the worker's other
 * fibers. */
WEFT_INLINE void weft_mutex_lock(weft_mutex *mutex)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    weft_op op;
    if ((WEFT_LIKELY(thread->is_worker) && WEFT_UNLIKELY(!WEFT_DETAIL_CONSUME_BUDGET(thread))) ||
        WEFT_UNLIKELY(!weft_detail_mutex_cas(mutex, NULL, thread->running, __ATOMIC_ACQUIRE)))
        weft_detail_block(&op, weft_detail_mutex_lock(&op, mutex));
}

WEFT_INLINE void weft_mutex_unlock(weft_mutex *mutex)
{
    if (WEFT_UNLIKELY(
            !weft_detail_mutex_cas(mutex, WEFT_DETAIL_MUTEX_OWNER, NULL, __ATOMIC_RELEASE)))
        weft_detail_mutex_unlock(mutex);
}

WEFT_INLINE int weft_cond_wait(weft_cond *cond, weft_mutex *mutex)
{
    weft_op op;
    int status = weft_detail_block(&op, weft_detail_cond_wait(&op, cond, mutex));
    weft_mutex_lock(mutex);
    return status;
}

WEFT_INLINE int weft_rwlock_read_lock(weft_rwlock *lock)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_read_lock(&op, lock));
}

WEFT_INLINE int weft_rwlock_write_lock(weft_rwlock *lock)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_write_lock(&op, lock));
}

WEFT_INLINE int weft_sem_wait(weft_sem *sem)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_sem_wait(&op, sem));
}

WEFT_INLINE int weft_event_wait(weft_event *event)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_event_wait(&op, event));
}

WEFT_INLINE int weft_waitgroup_wait(weft_waitgroup *group)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_waitgroup_wait(&op, group));
}

WEFT_INLINE int weft_barrier_wait(weft_barrier *barrier, unsigned parties)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_barrier_wait(&op, barrier, parties));
}

WEFT_END_DECLS

#endif
