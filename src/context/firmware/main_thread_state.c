/* Firmware has one thread, and so one thread state. */
#include "context/thread_state.h"

static weft_execution_context main_execution_context;
static weft_thread_state main_thread_state = {.running = &main_execution_context};
weft_thread_state *weft_detail_thread_state = &main_thread_state;

weft_thread_state *weft_swap_thread_state(weft_thread_state *thread)
{
    weft_thread_state *previous = weft_detail_thread_state;
    weft_detail_thread_state = thread;
    return previous;
}
