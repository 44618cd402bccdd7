/* Xtensa. Touching the FPU's control register would claim the coprocessor for the task, so all
 * contexts share their FP modes. */
#ifndef WEFT_DETAIL_ARCH_XTENSA_H
#define WEFT_DETAIL_ARCH_XTENSA_H

#define WEFT_ARCH_FP_MODES 0

WEFT_BEGIN_DECLS

#ifdef __XTENSA_WINDOWED_ABI__

/* A frame keeps its caller's first four registers below its stack pointer. */
#define WEFT_ARCH_RED_ZONE 16

/* Callers' registers are still in the register file, where no clobber can reach them. So these are
 * calls, which spill every window. */
WEFT_API weft_context *weft_arch_switch(weft_context *from, weft_context *to, int reset);
WEFT_API WEFT_NORETURN void weft_arch_jump(weft_context *to, int reset);

#else /* Call0. A switch passes `to` in a3. */

#define WEFT_ARCH_RED_ZONE 0

#ifdef __XTENSA_SOFT_FLOAT__
#define WEFT_ARCH_FLOATS
#else
#define WEFT_ARCH_FLOATS                                                                           \
    "f0", "f1", "f2", "f3", "f4", "f5", "f6", "f7", "f8", "f9", "f10", "f11", "f12", "f13", "f14", \
        "f15", "b0",
#endif

#define WEFT_ARCH_RESUME_TO \
    "l32i a4, a3, 8\n\t"    \
    "l32i a15, a3, 4\n\t"   \
    "l32i a1, a3, 0\n\t"    \
    "jx a4\n"

WEFT_DETAIL weft_context *weft_arch_switch(weft_context *from, weft_context *to, int reset)
{
    register weft_context *a2 __asm__("a2") = from;
    register weft_context *a3 __asm__("a3") = to;
    (void)reset;
    __asm__ volatile("movi a4, 1f\n\t"
                     "s32i a1, a2, 0\n\t"
                     "s32i a15, a2, 4\n\t"
                     "s32i a4, a2, 8\n\t" WEFT_ARCH_RESUME_TO "1:"
                     : "+r"(a2), "+r"(a3)
                     :
                     : "a0", "a4", "a5", "a6", "a7", "a8", "a9", "a10", "a11", "a12", "a13", "a14",
                       WEFT_ARCH_FLOATS "memory");
    return a3;
}

WEFT_DETAIL WEFT_NORETURN void weft_arch_jump(weft_context *to, int reset)
{
    register weft_context *a3 __asm__("a3") = to;
    (void)reset;
    __asm__ volatile(WEFT_ARCH_RESUME_TO : : "r"(a3) : "a4", "memory");
    __builtin_unreachable();
}

#endif

WEFT_END_DECLS

#endif
