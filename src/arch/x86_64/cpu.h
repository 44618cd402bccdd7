#ifndef WEFT_ARCH_X86_64_CPU_H
#define WEFT_ARCH_X86_64_CPU_H

static inline void weft_arch_remake_context(weft_context *context, void *top, void *arg)
{
    context->sp = (uintptr_t *)top - 3;
    context->fp = arg;
    context->pc = (void *)weft_arch_start;
}

/*  top ->  +----------------+
 *          | reserved       |
 *          | entry          |
 *  sp  ->  | weft_arch_trap |  the entry's return address
 *          +----------------+  fp holds the argument
 *
 * The start code jumps to `entry`. A call would push an address on the return predictor's stack
 * that is never popped, and the next return would be mispredicted. */
static inline void weft_arch_make_context(weft_context *context, void *top, void (*entry)(void *),
                                          void *arg)
{
    uintptr_t *frame = (uintptr_t *)top - 3;
    frame[0] = (uintptr_t)weft_arch_trap;
    frame[1] = (uintptr_t)entry;
    weft_arch_remake_context(context, top, arg);
}

/* rbp is omitted, since each switch sets it. */
#define weft_arch_clear_inherited_registers()                                          \
    __asm__ volatile("xorl %%ebx, %%ebx\n xorl %%r12d, %%r12d\n xorl %%r13d, %%r13d\n" \
                     "xorl %%r14d, %%r14d\n xorl %%r15d, %%r15d"                       \
                     :                                                                 \
                     :                                                                 \
                     : "rbx", "r12", "r13", "r14", "r15", "cc")

static inline void weft_arch_relax(void)
{
    __asm__ volatile("pause");
}

/* A locked no-op is cheaper than the mfence that some compilers emit. On the word at the stack
 * pointer it would stall the next pop. */
static inline void weft_arch_fence(void)
{
#ifdef WEFT_GROWABLE
    __asm__ volatile("lock orl $0, -16(%%rsp)"
                     :
                     :
                     : "memory", "cc"); /* in the segment's red zone */
#else
    __asm__ volatile("lock orl $0, -64(%%rsp)" : : : "memory", "cc");
#endif
}

/* Every locked instruction is a full barrier already. */
static inline void weft_arch_fence_after_lock(void)
{
    __asm__ volatile("" : : : "memory");
}

#endif
