#ifndef WEFT_ARCH_XTENSA_CPU_H
#define WEFT_ARCH_XTENSA_CPU_H

#ifdef __XTENSA_WINDOWED_ABI__

/* A new context looks as if weft_arch_start had called the switch with call4, and been spilled.
 *
 *  top   -> +------------------------+
 *           | the start code's frame |  16 bytes; call4 needs no extra save area
 *  start -> +------------------------+
 *           | 0, top, -, -           |  the a0 to a3 of a caller that ends a backtrace
 *           | -                      |  these 32 bytes are the switch's frame
 *  sp    -> +------------------------+
 *           | 0, start, entry, arg   |  the start code's a0 to a3, which `retw` loads
 *           +------------------------+ */
static inline void weft_arch_make_context(weft_context *context, void *top, void (*entry)(void *),
                                          void *arg)
{
    uintptr_t *start = (uintptr_t *)top - 4;
    uintptr_t *sp = start - 8;
    start[-4] = 0;
    start[-3] = (uintptr_t)top;
    sp[-4] = 0;
    sp[-3] = (uintptr_t)start;
    sp[-2] = (uintptr_t)entry;
    sp[-1] = (uintptr_t)arg;
    context->sp = sp;
    context->fp = nullptr;
    context->pc = (void *)(((uintptr_t)weft_arch_start & 0x3fffffff) | 0x40000000);
}

#else
#include "arch/link_frame.h"
#endif

#endif
