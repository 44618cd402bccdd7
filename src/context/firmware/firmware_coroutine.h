/* Implements context/coroutine_port.h for firmware. */
#ifndef WEFT_CONTEXT_FIRMWARE_FIRMWARE_COROUTINE_H
#define WEFT_CONTEXT_FIRMWARE_FIRMWARE_COROUTINE_H

#define weft_coro_swap_callbacks(coro, execution) ((void)0)
#define weft_coro_track_resumer(coro, execution) ((void)0)
#define weft_coro_check_stack(coro) weft_detail_check_canary(&(coro)->stack)
#define weft_coro_untrack_resumer(coro) ((void)0)
#define weft_coro_forget_resumer(coro) ((void)0)

#endif
