/* The initial frame on a CPU that calls through a link register.
 *
 *  top ->  +--------+
 *          | unused |
 *  sp  ->  | entry  |
 *          +--------+  16 bytes in all; fp holds the argument
 *
 * The start code points the link register at weft_arch_trap and jumps to the entry. */
#ifndef WEFT_ARCH_LINK_FRAME_H
#define WEFT_ARCH_LINK_FRAME_H

static inline void weft_arch_remake_context(weft_context *context, void *top, void *arg)
{
    context->sp = (char *)top - WEFT_STACK_ALIGNMENT;
    context->fp = arg;
    context->pc = (void *)weft_arch_start;
}

static inline void weft_arch_make_context(weft_context *context, void *top, void (*entry)(void *),
                                          void *arg)
{
    weft_arch_remake_context(context, top, arg);
    *(uintptr_t *)context->sp = (uintptr_t)entry;
}

#endif
