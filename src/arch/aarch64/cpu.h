#ifndef WEFT_ARCH_AARCH64_CPU_H
#define WEFT_ARCH_AARCH64_CPU_H

#include "arch/link_frame.h"

__attribute__((visibility("hidden"))) void weft_arch_commit_lazy_save(void);

#define weft_arch_flush_lazy_state() \
    (weft_arch_is_sme_active() ? weft_arch_commit_lazy_save() : (void)0)

static inline void weft_arch_relax(void)
{
    __asm__ volatile("isb");
}

static inline void weft_arch_fence(void)
{
    __asm__ volatile("dmb ish" : : : "memory");
}

static inline void weft_arch_fence_after_lock(void)
{
    weft_arch_fence();
}

#endif
