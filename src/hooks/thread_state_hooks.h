/* State that a new thread starts without, and that its descriptor alone does not isolate: the
 * kernel keeps the signal mask, and the locale would outlast the fiber. A switch costs more only
 * for a virtual thread that has changed one. */
#ifndef WEFT_HOOKS_THREAD_STATE_HOOKS_H
#define WEFT_HOOKS_THREAD_STATE_HOOKS_H

#include "sched/multi_thread/virtual_thread_state.h"

/* Call it under the descriptor of `thread`, before that runs any fiber. */
void weft_init_thread_state(weft_virtual_thread *thread);

/* Null unless the caller is a virtual thread that can park. */
weft_virtual_thread *weft_get_running_virtual_thread(void);

/* The `leave` and `enter` of weft_virtual_thread_ops. */
void weft_leave_thread_state(weft_virtual_thread *thread, bool is_exit);
void weft_enter_thread_state(const weft_virtual_thread *thread);

#endif
