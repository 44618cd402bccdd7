#include "context/context.h"

#include "os/os.h"

#if !WEFT_FIRMWARE
#include "context/hosted/bare_context.h"
#endif

static constexpr size_t MIN_CONTEXT_STACK_SIZE = WEFT_FIRMWARE ? WEFT_STACK_MIN : 256;

void weft_context_make(weft_context *context, weft_stack stack, void (*entry)(void *), void *arg)
{
    if (!entry || !stack.base)
        weft_fatal("weft_context_make", entry ? "stack.base is NULL" : "entry is NULL");
    if (stack.size < MIN_CONTEXT_STACK_SIZE) {
#if WEFT_FIRMWARE
        weft_fatal("weft_context_make", "stack.size is less than WEFT_STACK_MIN");
#else
        weft_fatal_value("weft_context_make", "stack.size", (int64_t)stack.size, "at least 256");
#endif
    }
    if (!weft_os_is_valid_stack(stack))
        weft_fatal_object("weft_context_make", "stack", stack.base,
                          "is outside the RTOS task's stack; use weft_stack_alloc");
#if WEFT_FIRMWARE
    weft_context_make_at(context, stack, weft_stack_get_aligned_top(stack), entry, arg);
#else
    weft_make_bare_context(context, stack, entry, arg);
#endif
}

/* Not inlined even with LTO, since the caller relies on the calling convention. */
__attribute__((noinline)) weft_context *
weft_detail_transfer_out_of_line(weft_context *from, weft_context *to, int reset)
{
    weft_arch_flush_lazy_state();
    weft_detail_detach_segment();
    return weft_detail_transfer(from, to, reset);
}

void weft_context_exit(weft_context *to)
{
    weft_arch_flush_lazy_state();
    weft_detail_jump(to, 1);
}
