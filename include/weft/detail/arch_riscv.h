/* RISC-V, 32 and 64 bits. A switch passes `to` in a1 and `reset` in a2. gp and tp belong
 * to the program and the thread, so they are not switched. */
#ifndef WEFT_DETAIL_ARCH_RISCV_H
#define WEFT_DETAIL_ARCH_RISCV_H

#define WEFT_ARCH_RED_ZONE 0

#if __riscv_xlen == 64
#define WEFT_ARCH_WORD_SUFFIX "d"
#define WEFT_ARCH_WORD_SIZE "8"
#else
#define WEFT_ARCH_WORD_SUFFIX "w"
#define WEFT_ARCH_WORD_SIZE "4"
#endif

#define WEFT_ARCH_WORD(reg, index, base) \
    WEFT_ARCH_WORD_SUFFIX " " reg ", " WEFT_ARCH_WORD_SIZE "*" #index "(" base ")\n\t"
#define WEFT_ARCH_LOAD(reg, index, base) "l" WEFT_ARCH_WORD(#reg, index, #base)
#define WEFT_ARCH_STORE(reg, index, base) "s" WEFT_ARCH_WORD(#reg, index, #base)

#define WEFT_ARCH_BANK(r)                                                                         \
    r "0", r "1", r "2", r "3", r "4", r "5", r "6", r "7", r "8", r "9", r "10", r "11", r "12", \
        r "13", r "14", r "15", r "16", r "17", r "18", r "19", r "20", r "21", r "22", r "23",   \
        r "24", r "25", r "26", r "27", r "28", r "29", r "30", r "31",

#ifdef __riscv_flen
#define WEFT_ARCH_FP_MODES 1
#define WEFT_ARCH_RESET "+r"
#else
#define WEFT_ARCH_FP_MODES 0
#define WEFT_ARCH_RESET "=r" /* never read */
#endif

/* Floating-point and vector registers are named even without their extensions, for functions with a
 * `target` attribute. Before version 13, gcc keeps nothing in vector registers and lacks their
 * names. Both compilers assume that any assembly changes vl, vtype and vxrm. */
#if defined(__clang__) ? __clang_major__ >= 18 : __GNUC__ >= 14
#define WEFT_ARCH_VECTORS WEFT_ARCH_BANK("v") "vl", "vtype",
#elif defined(__clang__) || (defined(__riscv_vector) && __GNUC__ == 13)
#define WEFT_ARCH_VECTORS WEFT_ARCH_BANK("v")
#else
#define WEFT_ARCH_VECTORS
#endif

/* gcc leaves a vector intrinsic's rounding mode in frm until the next call or return. A switch that
 * shares FP modes would pass it to the other context. */
#if !defined(__clang__) && __GNUC__ >= 14 && (defined(__riscv_vector) || !WEFT_FIRMWARE)
#define weft_arch_needs_call(reset) (!(reset))
#endif

#define WEFT_ARCH_CLOBBERS                                                                    \
    "ra", "t0", "t1", "t2", "t3", "t4", "t5", "t6", "a4", "a5", "a6", "a7", "s2", "s3", "s4", \
        "s5", "s6", "s7", "s8", "s9", "s10", "s11", WEFT_ARCH_BANK("f") WEFT_ARCH_VECTORS "memory"

/* clang-format off */
#define WEFT_ARCH_RESUME_TO   \
    WEFT_ARCH_LOAD(a5, 2, a1) \
    WEFT_ARCH_LOAD(s0, 1, a1) \
    WEFT_ARCH_LOAD(sp, 0, a1) \
    "jr a5\n"
/* clang-format on */

WEFT_BEGIN_DECLS

WEFT_DETAIL weft_context *weft_arch_switch(weft_context *from, weft_context *to, int reset)
{
    register weft_context *a0 __asm__("a0") = from;
    register weft_context *a1 __asm__("a1") = to;
    register int a2 __asm__("a2") = reset;
    /* clang-format off */
#ifdef __clang__
    void *record[3];
    register void **a3 __asm__("a3") = record;
    __asm__ volatile("lla a5, 1f\n\t"
                     WEFT_ARCH_STORE(s0, 0, a3)
                     WEFT_ARCH_STORE(a5, 1, a3)
                     WEFT_ARCH_STORE(s1, 2, a3)
                     WEFT_ARCH_STORE(sp, 0, a0)
                     WEFT_ARCH_STORE(a3, 1, a0)
                     WEFT_ARCH_STORE(a5, 2, a0)
                     WEFT_ARCH_RESUME_TO "1:\t"
                     WEFT_ARCH_LOAD(s1, 2, s0)
                     WEFT_ARCH_LOAD(s0, 0, s0)
                     : "+r"(a0), "+r"(a1), WEFT_ARCH_RESET(a2), "+r"(a3)
                     :
                     : WEFT_ARCH_CLOBBERS);
#else
    __asm__ volatile("lla a5, 1f\n\t"
                     WEFT_ARCH_STORE(sp, 0, a0)
                     WEFT_ARCH_STORE(s0, 1, a0)
                     WEFT_ARCH_STORE(a5, 2, a0)
                     WEFT_ARCH_RESUME_TO "1:"
                     : "+r"(a0), "+r"(a1), WEFT_ARCH_RESET(a2)
                     :
                     : "a3", "s1", WEFT_ARCH_CLOBBERS);
#endif
    /* clang-format on */
    return a1;
}

WEFT_DETAIL WEFT_NORETURN void weft_arch_jump(weft_context *to, int reset)
{
    register weft_context *a1 __asm__("a1") = to;
    register int a2 __asm__("a2") = reset;
    __asm__ volatile(WEFT_ARCH_RESUME_TO : : "r"(a1), "r"(a2) : "a5", "memory");
    __builtin_unreachable();
}

#if WEFT_ARCH_FP_MODES
typedef struct {
    unsigned long rounding;
} weft_fp_modes;

WEFT_DETAIL void weft_arch_save_modes(weft_fp_modes *modes)
{
    __asm__ volatile("frrm %0" : "=r"(modes->rounding));
}

WEFT_DETAIL void weft_arch_load_modes(const weft_fp_modes *modes)
{
    __asm__ volatile("fsrm %0" : : "r"(modes->rounding) : "memory");
}
#endif

#if !WEFT_FIRMWARE
#define WEFT_ARCH_THREAD_WORD(out, name)                                                           \
    __asm__ volatile("la.tls.ie %0, " name "\n\tadd %0, %0, tp\n\tl" WEFT_ARCH_WORD("%0", 0, "%0") \
                     : "=r"(out)                                                                   \
                     :                                                                             \
                     : "memory")

#define weft_arch_set_stack_limit(limit)                                                       \
    __asm__ volatile("la.tls.ie t0, weft_detail_stack_limit\n\tadd t0, t0, tp\n\tsd %0, 0(t0)" \
                     :                                                                         \
                     : "r"((uintptr_t)(limit))                                                 \
                     : "t0", "memory")
#endif

WEFT_END_DECLS

#endif
