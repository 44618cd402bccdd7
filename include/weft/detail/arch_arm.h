/* 32-bit Arm with Thumb-2: Linux in either instruction set, and Cortex-M. A switch passes
 * `to` in r1 and `reset` in r2.
 *
 * The frame pointer is r7 or r11, by instruction set, and clang's base register is r6. None of
 * those can be clobbered, so under both compilers the context's fp points at a record of the three.
 */
#ifndef WEFT_DETAIL_ARCH_ARM_H
#define WEFT_DETAIL_ARCH_ARM_H

#define WEFT_ARCH_RED_ZONE 0

#ifdef __ARM_FP
#define WEFT_ARCH_FP_MODES 1
#define WEFT_ARCH_FLOATS                                                                           \
    "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "d8", "d9", "d10", "d11", "d12", "d13", "d14", \
        "d15", "d16", "d17", "d18", "d19", "d20", "d21", "d22", "d23", "d24", "d25", "d26", "d27", \
        "d28", "d29", "d30", "d31",
#else
#define WEFT_ARCH_FP_MODES 0
#define WEFT_ARCH_FLOATS
#endif

#ifdef __ARM_FEATURE_MVE
#error "weft has no context switch for this CPU and ABI: Arm with Helium; build with +nomve"
#endif

#ifdef __thumb__
#define WEFT_ARCH_SET_THUMB_BIT "orr r12, r12, #1\n\t"
#define WEFT_ARCH_PC_OFFSET "4"
#else
#define WEFT_ARCH_SET_THUMB_BIT
#define WEFT_ARCH_PC_OFFSET "8"
#endif

#define WEFT_ARCH_RESUME_TO \
    "ldr r3, [r1]\n\t"      \
    "ldr r12, [r1, #8]\n\t" \
    "mov sp, r3\n\t"        \
    "bx r12\n"

WEFT_BEGIN_DECLS

/* Armv8-M faults when sp goes below a limit. Each context keeps its own, and there is none while sp
 * moves. Thread mode may be using either stack pointer. */
#if __ARM_ARCH >= 8 && __ARM_ARCH_PROFILE == 'M'
#define WEFT_ARCH_STACK_LIMIT 1

WEFT_DETAIL uint32_t weft_arch_exchange_limit(uint32_t limit)
{
    uint32_t control;
    uint32_t old_limit;
    __asm__ volatile("mrs %0, control" : "=r"(control));
    if (control & 2) /* NOLINT(bugprone-branch-clone): the instructions differ */
        __asm__ volatile("mrs %0, psplim\n\tmsr psplim, %1"
                         : "=&r"(old_limit)
                         : "r"(limit)
                         : "memory");
    else
        __asm__ volatile("mrs %0, msplim\n\tmsr msplim, %1"
                         : "=&r"(old_limit)
                         : "r"(limit)
                         : "memory");
    return old_limit;
}
#else
#define weft_arch_exchange_limit(limit) (limit)
#endif

/* d16 to d31 are named even where the FPU lacks them, for functions with a `target` attribute. */
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Winline-asm"
#endif

WEFT_DETAIL weft_context *weft_arch_switch(weft_context *from, weft_context *to, int reset)
{
    void *record[3];
    uint32_t limit = weft_arch_exchange_limit(0);
    register weft_context *r0 __asm__("r0") = from;
    register weft_context *r1 __asm__("r1") = to;
    register int r2 __asm__("r2") = reset;
    register void **r3 __asm__("r3") = record;
    __asm__ volatile("stm r3, {r6, r7, r11}\n\t"
                     "adr r12, 1f\n\t" WEFT_ARCH_SET_THUMB_BIT "str sp, [r0]\n\t"
                     "str r3, [r0, #4]\n\t"
                     "str r12, [r0, #8]\n\t" WEFT_ARCH_RESUME_TO ".balign 4\n"
                     "1:\tldr r3, [r1, #4]\n\t"
                     "ldm r3, {r6, r7, r11}"
                     : "+r"(r0), "+r"(r1), "+r"(r2), "+r"(r3)
                     :
                     : "r4", "r5", "r8", "r9", "r10", "r12", "lr", WEFT_ARCH_FLOATS "cc", "memory");
    weft_context *resumed = r1;
    (void)weft_arch_exchange_limit(limit);
    return resumed;
}

#ifdef __clang__
#pragma clang diagnostic pop
#endif

WEFT_DETAIL WEFT_NORETURN void weft_arch_jump(weft_context *to, int reset)
{
    (void)weft_arch_exchange_limit(0);
    register weft_context *r1 __asm__("r1") = to;
    register int r2 __asm__("r2") = reset;
    __asm__ volatile(WEFT_ARCH_RESUME_TO : : "r"(r1), "r"(r2) : "r3", "r12", "memory");
    __builtin_unreachable();
}

#if WEFT_ARCH_FP_MODES
typedef struct {
    uint32_t fpscr;
} weft_fp_modes;

WEFT_DETAIL void weft_arch_save_modes(weft_fp_modes *modes)
{
    __asm__ volatile("vmrs %0, fpscr" : "=r"(modes->fpscr));
}

WEFT_DETAIL void weft_arch_load_modes(const weft_fp_modes *modes)
{
    __asm__ volatile("vmsr fpscr, %0" : : "r"(modes->fpscr) : "memory");
}
#endif

#if !WEFT_FIRMWARE
#define WEFT_ARCH_THREAD_WORD(out, name)                                                        \
    do {                                                                                        \
        uintptr_t offset;                                                                       \
        __asm__ volatile("ldr %1, 2f\n"                                                         \
                         "1:\tadd %1, pc\n\t"                                                   \
                         "ldr %1, [%1]\n\t"                                                     \
                         "mrc p15, 0, %0, c13, c0, 3\n\t"                                       \
                         "ldr %0, [%0, %1]\n\t"                                                 \
                         "b 3f\n\t"                                                             \
                         ".balign 4\n"                                                          \
                         "2:\t.word " name "(gottpoff) + (2b - 1b - " WEFT_ARCH_PC_OFFSET ")\n" \
                         "3:"                                                                   \
                         : "=&r"(out), "=&r"(offset)                                            \
                         :                                                                      \
                         : "memory");                                                           \
    } while (0)
#endif

WEFT_END_DECLS

#endif
