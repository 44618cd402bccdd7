/* The steps of a coroutine's life that differ between hosted systems and firmware. Only a hosted
 * system has callbacks and migration, and only firmware has canaries.
 *
 *   weft_coro_swap_callbacks(coro, execution)   on each resume and yield
 *   weft_coro_track_resumer(coro, execution)    on each resume
 *   weft_coro_check_stack(coro)                 on each yield
 *   weft_coro_untrack_resumer(coro)             when its stack is freed
 *   weft_coro_forget_resumer(coro)              when its resumer is abandoned */
#ifndef WEFT_CONTEXT_COROUTINE_PORT_H
#define WEFT_CONTEXT_COROUTINE_PORT_H

#include "context/coroutine.h"

#if WEFT_FIRMWARE
#include "context/firmware/firmware_coroutine.h"
#else
#include "context/hosted/hosted_coroutine.h"
#endif

#endif
