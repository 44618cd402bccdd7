#ifndef WEFT_ARCH_RISCV_CPU_H
#define WEFT_ARCH_RISCV_CPU_H

#include "arch/link_frame.h"

#if !WEFT_FIRMWARE
static inline void weft_arch_relax(void)
{
    __asm__ volatile(".4byte 0x0100000f"); /* pause, which is a no-op fence on older cores */
}

static inline void weft_arch_fence(void)
{
    __asm__ volatile("fence rw, rw" : : : "memory");
}

#define weft_arch_fence_after_lock weft_arch_fence
#endif

#endif
