/* aarch64, AAPCS64. A switch passes `to` in x1 and `reset` in w2. */
#ifndef WEFT_DETAIL_ARCH_AARCH64_H
#define WEFT_DETAIL_ARCH_AARCH64_H

#define WEFT_ARCH_RED_ZONE 0
#define WEFT_ARCH_FP_MODES 1

/* clang has no names for these, and orders its accesses to them as it does memory's. */
#if !defined(__clang__) && __GNUC__ >= 15
#define WEFT_ARCH_STATUS_REGISTERS "ffr", "fpmr",
#elif !defined(__clang__) && __GNUC__ >= 10
#define WEFT_ARCH_STATUS_REGISTERS "ffr",
#else
#define WEFT_ARCH_STATUS_REGISTERS
#endif

/* The predicates are named even without SVE, for functions with a `target` attribute. */
#define WEFT_ARCH_CLOBBERS                                                                         \
    "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",    \
        "x18", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30", "v0", "v1",   \
        "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",  \
        "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", \
        "v29", "v30", "v31", "p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7", "p8", "p9", "p10",    \
        "p11", "p12", "p13", "p14", "p15", WEFT_ARCH_STATUS_REGISTERS "cc", "memory"

#define WEFT_ARCH_RESUME_TO  \
    "ldp x17, x29, [x1]\n\t" \
    "ldr x16, [x1, #16]\n\t" \
    "mov sp, x17\n\t"        \
    "br x16\n"

#define WEFT_ARCH_LANDING_PAD "hint #36" /* bti j */

WEFT_BEGIN_DECLS

WEFT_API extern bool weft_detail_has_sme;

/* Whether SME's streaming mode or ZA is on. Compilers preserve those, and ZT0, only across calls.
 * This is a run-time test, because ZA may belong to a caller that has deferred saving it. */
WEFT_DETAIL bool weft_arch_is_sme_active(void)
{
    uint64_t svcr = 0;
    if (weft_detail_has_sme)
        __asm__ volatile("mrs %0, s3_3_c4_c2_2" : "=r"(svcr) : : "memory");
    return svcr != 0;
}

#define weft_arch_needs_call(reset) WEFT_UNLIKELY(weft_arch_is_sme_active())

WEFT_DETAIL weft_context *weft_arch_switch(weft_context *from, weft_context *to, int reset)
{
    register weft_context *x0 __asm__("x0") = from;
    register weft_context *x1 __asm__("x1") = to;
    register int w2 __asm__("x2") = reset;
#ifdef __clang__
    void *record[3];
    register void **x3 __asm__("x3") = record;
    __asm__ volatile("adr x16, 1f\n\t"
                     "mov x17, sp\n\t"
                     "stp x29, x16, [x3]\n\t"
                     "str x19, [x3, #16]\n\t"
                     "stp x17, x3, [x0]\n\t"
                     "str x16, [x0, #16]\n\t" WEFT_ARCH_RESUME_TO "1:\t" WEFT_ARCH_LANDING_PAD
                     "\n\t"
                     "ldr x19, [x29, #16]\n\t"
                     "ldr x29, [x29]"
                     : "+r"(x0), "+r"(x1), "+r"(w2), "+r"(x3)
                     :
                     : "lr" /* LLVM has ignored "x30" */, WEFT_ARCH_CLOBBERS);
#else
    __asm__ volatile("adr x16, 1f\n\t"
                     "mov x17, sp\n\t"
                     "stp x17, x29, [x0]\n\t"
                     "str x16, [x0, #16]\n\t" WEFT_ARCH_RESUME_TO "1:\t" WEFT_ARCH_LANDING_PAD
                     : "+r"(x0), "+r"(x1), "+r"(w2)
                     :
                     : "x3", "x19", WEFT_ARCH_CLOBBERS);
#endif
    return x1;
}

WEFT_DETAIL WEFT_NORETURN void weft_arch_jump(weft_context *to, int reset)
{
    register weft_context *x1 __asm__("x1") = to;
    register int w2 __asm__("x2") = reset;
    __asm__ volatile(WEFT_ARCH_RESUME_TO : : "r"(x1), "r"(w2) : "x16", "x17", "memory");
    __builtin_unreachable();
}

typedef struct {
    uint64_t fpcr;
} weft_fp_modes;

WEFT_DETAIL void weft_arch_save_modes(weft_fp_modes *modes)
{
    __asm__ volatile("mrs %0, fpcr" : "=r"(modes->fpcr));
}

/* Writing FPCR can drain the pipeline, so it is written only when it differs. */
WEFT_DETAIL void weft_arch_load_modes(const weft_fp_modes *modes)
{
    weft_fp_modes current;
    weft_arch_save_modes(&current);
    if (WEFT_UNLIKELY(current.fpcr != modes->fpcr))
        __asm__ volatile("msr fpcr, %0" : : "r"(modes->fpcr) : "memory");
}

#define WEFT_ARCH_THREAD_ACCESS(name, access)                                                    \
    "mrs x16, tpidr_el0\n\tadrp x17, :gottprel:" name "\n\tldr x17, [x17, #:gottprel_lo12:" name \
    "]\n\t" access " %0, [x16, x17]"

#define WEFT_ARCH_THREAD_WORD(out, name) \
    __asm__ volatile(WEFT_ARCH_THREAD_ACCESS(name, "ldr") : "=r"(out) : : "x16", "x17", "memory")

#define weft_arch_set_stack_limit(limit)                                       \
    __asm__ volatile(WEFT_ARCH_THREAD_ACCESS("weft_detail_stack_limit", "str") \
                     :                                                         \
                     : "r"((uintptr_t)(limit))                                 \
                     : "x16", "x17", "memory")

WEFT_END_DECLS

#endif
