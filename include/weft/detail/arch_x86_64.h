/* x86-64, System V. A switch passes `to` in rsi and `reset` in edx. */
#ifndef WEFT_DETAIL_ARCH_X86_64_H
#define WEFT_DETAIL_ARCH_X86_64_H

#define WEFT_ARCH_RED_ZONE 128
#define WEFT_ARCH_FP_MODES 1

/* clang accepts these names always, which covers functions with a `target` attribute. gcc accepts
 * them only when the command line enables them. */
#if defined(__AVX512F__) || defined(__clang__)
#define WEFT_ARCH_AVX512                                                                          \
    "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",     \
        "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5", \
        "k6", "k7",
#else
#define WEFT_ARCH_AVX512
#define WEFT_ARCH_CANNOT_CLOBBER_AVX512
#endif

#if defined(__APX_F__) || (defined(__clang__) && __clang_major__ >= 18)
#define WEFT_ARCH_APX                                                                          \
    "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "r26", "r27", "r28", \
        "r29", "r30", "r31",
#else
#define WEFT_ARCH_APX
#if !defined(__clang__) && __GNUC__ >= 14
#define WEFT_ARCH_CANNOT_CLOBBER_APX
#endif
#endif

/* Only clang allocates AMX tile registers. */
#if defined(__clang__) && __clang_major__ >= 12
#define WEFT_ARCH_ALLOCATES_TILES
#define WEFT_ARCH_AMX "tmm0", "tmm1", "tmm2", "tmm3", "tmm4", "tmm5", "tmm6", "tmm7",
#else
#define WEFT_ARCH_AMX
#endif

#define WEFT_ARCH_CLOBBERS                                                                       \
    "rax", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2", "xmm3", \
        "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13",      \
        "xmm14", "xmm15", "mm0", "mm1", "mm2", "mm3", "mm4", "mm5", "mm6", "mm7", "st", "st(1)", \
        "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)",                                    \
        WEFT_ARCH_AVX512 WEFT_ARCH_APX WEFT_ARCH_AMX "cc", "memory"

#define WEFT_ARCH_RESUME_TO    \
    "movq 8(%%rsi), %%rbp\n\t" \
    "movq (%%rsi), %%rsp\n\t"  \
    "jmpq *16(%%rsi)\n"

WEFT_BEGIN_DECLS

/* Detects a `target` attribute. A probe can be inlined only into a function that has its feature,
 * and only there is its result a constant. Elsewhere the call is unused, and is removed. */
#define WEFT_ARCH_DEFINE_PROBE(name, features)                                                   \
    WEFT_API extern __inline__ __attribute__((gnu_inline, const, nothrow, target(features))) int \
    name(int value)                                                                              \
    {                                                                                            \
        return value + 1;                                                                        \
    }
#define WEFT_ARCH_PROBE(name) __builtin_constant_p(name(0))

#if !defined(__clang__) && defined(__NO_INLINE__)
#define weft_arch_needs_call(reset) 1 /* at -O0 or with -fno-inline, no probe works */
#define weft_arch_check_target() ((void)0)
#elif !defined(__clang__)

/* A function with registers that gcc cannot clobber switches out of line. */
#ifdef WEFT_ARCH_CANNOT_CLOBBER_AVX512
WEFT_ARCH_DEFINE_PROBE(weft_detail_probe_avx512, "arch=x86-64,tune=generic,avx512f")
#define WEFT_ARCH_HAS_AVX512_ATTRIBUTE WEFT_ARCH_PROBE(weft_detail_probe_avx512)
#else
#define WEFT_ARCH_HAS_AVX512_ATTRIBUTE 0
#endif
#ifdef WEFT_ARCH_CANNOT_CLOBBER_APX
WEFT_ARCH_DEFINE_PROBE(weft_detail_probe_apx, "arch=x86-64,tune=generic,apxf")
#define WEFT_ARCH_HAS_APX_ATTRIBUTE WEFT_ARCH_PROBE(weft_detail_probe_apx)
#else
#define WEFT_ARCH_HAS_APX_ATTRIBUTE 0
#endif
#define weft_arch_needs_call(reset) (WEFT_ARCH_HAS_AVX512_ATTRIBUTE || WEFT_ARCH_HAS_APX_ATTRIBUTE)

/* Assembly text that fails if `operand` is `prefix` followed by one of `numbers`. */
#define WEFT_ARCH_REJECT(operand, prefix, numbers, feature, flag)                \
    ".irp number," numbers "\n.ifc " operand ",%%" prefix "\\number\n"           \
    ".error \"weft cannot switch inline under an " feature " target attribute; " \
    "compile this file with " flag " or -DWEFT_NO_INLINE\"\n.endif\n.endr\n"

#define WEFT_ARCH_REJECT_APX(operand)                                                        \
    WEFT_ARCH_REJECT(operand, "r", "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31", "APX", \
                     "-mapxf")

/* Fails the build if the calling function has such registers but gcc did not inline a probe. Each
 * operand here gets one of them if it exists. The block never runs and has no live values, so it
 * emits nothing and every register is free. */
WEFT_DETAIL void weft_arch_check_target(void)
{
    __asm__ goto("" : : : : check);
    return;
check:
    __attribute__((cold));
#ifdef WEFT_ARCH_CANNOT_CLOBBER_AVX512
    short mask;
    __asm__ volatile(WEFT_ARCH_REJECT("%0", "k", "0,1,2,3,4,5,6,7", "AVX-512", "-mavx512f")
                     : "=k*a"(mask));
#endif
#ifdef WEFT_ARCH_CANNOT_CLOBBER_APX
    /* "jR" is any general register. Of the first 16 only rbp is left, which one operand may get. */
    long first;
    long second;
    __asm__ volatile(WEFT_ARCH_REJECT_APX("%0") WEFT_ARCH_REJECT_APX("%1")
                     : "=jRx"(first), "=jRx"(second)
                     :
                     : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12",
                       "r13", "r14", "r15");
#endif
    __builtin_unreachable();
}
#endif

/* clang reloads the AMX tile configuration after a call, but not after inline assembly. So in a
 * function that may use AMX, a call to an empty function follows the switch. */
#ifdef WEFT_ARCH_ALLOCATES_TILES
WEFT_API void weft_detail_call_barrier(void);

#if defined(__AMX_TILE__) || defined(__AMXTILE__) || \
    (defined(__OPTIMIZE__) && defined(__NO_INLINE__))
#define weft_arch_after_switch() weft_detail_call_barrier()
#elif defined(__OPTIMIZE__)
WEFT_ARCH_DEFINE_PROBE(weft_detail_probe_amx, "amx-tile")
#define weft_arch_after_switch() \
    (WEFT_ARCH_PROBE(weft_detail_probe_amx) ? weft_detail_call_barrier() : (void)0)
#endif
#endif

WEFT_DETAIL weft_context *weft_arch_switch(weft_context *from, weft_context *to, int reset)
{
#ifdef __clang__
    void *record[3];
    void **saved = record;
    __asm__ volatile("leaq 1f(%%rip), %%rax\n\t"
                     "movq %%rbp, (%%rcx)\n\t"
                     "movq %%rax, 8(%%rcx)\n\t"
                     "movq %%rbx, 16(%%rcx)\n\t"
                     "movq %%rsp, (%%rdi)\n\t"
                     "movq %%rcx, 8(%%rdi)\n\t"
                     "movq %%rax, 16(%%rdi)\n\t" WEFT_ARCH_RESUME_TO "1:\tendbr64\n\t"
                     "movq 16(%%rbp), %%rbx\n\t"
                     "movq (%%rbp), %%rbp"
                     : "+D"(from), "+S"(to), "+d"(reset), "+c"(saved)
                     :
                     : WEFT_ARCH_CLOBBERS);
#else
    weft_arch_check_target();
    __asm__ volatile("leaq 1f(%%rip), %%rax\n\t"
                     "movq %%rsp, (%%rdi)\n\t"
                     "movq %%rbp, 8(%%rdi)\n\t"
                     "movq %%rax, 16(%%rdi)\n\t" WEFT_ARCH_RESUME_TO "1:\tendbr64"
                     : "+D"(from), "+S"(to), "+d"(reset)
                     :
                     : "rbx", "rcx", WEFT_ARCH_CLOBBERS);
#endif
    return to;
}

WEFT_DETAIL WEFT_NORETURN void weft_arch_jump(weft_context *to, int reset)
{
    __asm__ volatile(WEFT_ARCH_RESUME_TO : : "S"(to), "d"(reset) : "memory");
    __builtin_unreachable();
}

typedef struct {
    uint32_t mxcsr;
    uint16_t x87;
} weft_fp_modes;

WEFT_DETAIL void weft_arch_save_modes(weft_fp_modes *modes)
{
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(modes->mxcsr), "=m"(modes->x87));
}

/* An unconditional load costs less than comparing with the current modes. */
WEFT_DETAIL void weft_arch_load_modes(const weft_fp_modes *modes)
{
    __asm__ volatile("ldmxcsr %0\n\tfldcw %1" : : "m"(modes->mxcsr), "m"(modes->x87) : "memory");
}

#define WEFT_ARCH_THREAD_WORD(out, name)                                       \
    __asm__ volatile("movq " name "@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0" \
                     : "=r"(out)                                               \
                     :                                                         \
                     : "memory")

/* glibc reserves this word for split stacks. */
#define weft_arch_set_stack_limit(limit) \
    __asm__ volatile("movq %0, %%fs:0x70" : : "re"((uintptr_t)(limit)) : "memory")

WEFT_END_DECLS

#endif
