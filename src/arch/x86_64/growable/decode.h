#ifndef WEFT_ARCH_X86_64_GROWABLE_DECODE_H
#define WEFT_ARCH_X86_64_GROWABLE_DECODE_H

WEFT_DETAIL bool weft_arch_has_stack_check(const void *function)
{
    return weft_arch_read_code_word(function, 0) == 0x9c8d4c36;
}

WEFT_DETAIL size_t weft_arch_get_required_stack_size(const void *function)
{
    return -weft_arch_read_code_word(function, 5);
}

WEFT_DETAIL unsigned weft_arch_get_argument_size_marker(const void *return_address)
{
    uint32_t word = weft_arch_read_code_word(return_address, 0);
    return (word & 0xffffff) == 0x401f0f ? word >> 24 : 0;
}

WEFT_DETAIL char *weft_arch_get_stack_limit(void)
{
    char *limit;
    __asm__ volatile("movq %%fs:%c1, %0" : "=r"(limit) : "i"(WEFT_X86_64_LIMIT_SLOT));
    return limit;
}

#define WEFT_ARCH_RETURN_ADDRESS_SIZE 8
#define WEFT_SEGMENT_RED_ZONE 16

WEFT_DETAIL void weft_arch_set_thread_pointer(const void *zeros)
{
    enum { ARCH_PRCTL = 158, ARCH_SET_FS = 0x1002 };
    long result = ARCH_PRCTL;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(ARCH_SET_FS), "S"(zeros)
                     : "rcx", "r11", "memory");
}

/* Calls `fn(arg)` with the vector and x87 registers saved. No other part of a stack split uses
 * them. */
WEFT_DETAIL void weft_arch_call_preserving_vectors(void (*fn)(void *), void *arg)
{
    enum { X87_SSE_AVX_AND_ZMM = 0x47, HEADER_INDEX = 512 / sizeof(uint64_t) };
    volatile uint64_t save_area[2688 / sizeof(uint64_t)] __attribute__((aligned(64)));
    bool has_xsave = __builtin_cpu_supports("avx");
    for (unsigned i = 0; i < 8; i++)
        save_area[HEADER_INDEX + i] = 0;
    if (has_xsave)
        __asm__ volatile("xsave64 (%0)"
                         :
                         : "r"(save_area), "a"(X87_SSE_AVX_AND_ZMM), "d"(0)
                         : "memory");
    else
        __asm__ volatile("fxsave64 (%0)" : : "r"(save_area) : "memory");
    fn(arg);
    if (has_xsave)
        __asm__ volatile("xrstor64 (%0)"
                         :
                         : "r"(save_area), "a"(X87_SSE_AVX_AND_ZMM), "d"(0)
                         : "memory");
    else
        __asm__ volatile("fxrstor64 (%0)" : : "r"(save_area) : "memory");
}

#endif
