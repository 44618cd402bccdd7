#ifndef WEFT_ARCH_ARM_CPU_H
#define WEFT_ARCH_ARM_CPU_H

#include "arch/link_frame.h"

#ifdef WEFT_ARCH_STACK_LIMIT
/* The start code loads the limit register from the word above the entry. */
static inline void weft_arch_set_initial_limit(weft_context *context, void *limit)
{
    ((uintptr_t *)context->sp)[1] = weft_round_up((uintptr_t)limit, 8);
}
#endif

#if !WEFT_FIRMWARE
static inline void weft_arch_relax(void)
{
    __asm__ volatile("yield");
}

static inline void weft_arch_fence(void)
{
    __asm__ volatile("dmb ish" : : : "memory");
}

#define weft_arch_fence_after_lock weft_arch_fence
#endif

#endif
