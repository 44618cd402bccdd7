/* Threads that weft starts on demand and shares among all callers. A new thread inherits the state
 * of whichever thread happened to need it first, so these replace that state. */
#ifndef WEFT_OS_SERVICE_THREAD_H
#define WEFT_OS_SERVICE_THREAD_H

#include "arch/arch.h"

/* Gives later service threads the calling thread's CPU affinity and scheduling priority. */
void weft_os_record_service_thread_defaults(void);

/* Starts a detached thread that blocks asynchronous signals. `fn` must first call the next. */
int weft_os_start_service_thread(weft_fn fn, void *arg);

/* Applies the defaults as far as the process's privileges allow. `name` has at most 15 bytes. */
void weft_os_init_service_thread(const char *name);

/* Whether the calling thread is the parent of a process, which its exit may then kill. */
bool weft_os_thread_has_children(void);

/* The state of a thread that a function would see if that thread called it. */
typedef struct {
    uint64_t signal_mask[16];
    weft_fp_modes fp_modes;
} weft_os_call_state;

void weft_os_save_call_state(weft_os_call_state *state);

/* These bracket a service thread's call on behalf of the thread that saved `state`. */
void weft_os_enter_call_state(const weft_os_call_state *state);
void weft_os_leave_call_state(void);

#endif
