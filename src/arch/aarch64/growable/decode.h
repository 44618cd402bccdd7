#ifndef WEFT_ARCH_AARCH64_GROWABLE_DECODE_H
#define WEFT_ARCH_AARCH64_GROWABLE_DECODE_H

WEFT_DETAIL uint32_t weft_arch_decode_move_immediate(uint32_t instruction)
{
    return instruction >> 5 & 0xffff;
}

WEFT_DETAIL bool weft_arch_has_stack_check(const void *function)
{
    return weft_arch_read_code_word(function, 0) == 0xf2cae8df;
}

WEFT_DETAIL size_t weft_arch_get_required_stack_size(const void *function)
{
    return weft_arch_decode_move_immediate(weft_arch_read_code_word(function, 4)) << 16 |
           weft_arch_decode_move_immediate(weft_arch_read_code_word(function, 8));
}

WEFT_DETAIL unsigned weft_arch_get_argument_size_marker(const void *return_address)
{
    uint32_t word = weft_arch_read_code_word(return_address, 0);
    return (word & 0xffffe01f) == 0xf2e0001f ? weft_arch_decode_move_immediate(word) : 0;
}

#define WEFT_ARCH_RETURN_ADDRESS_SIZE 0
#define WEFT_SEGMENT_RED_ZONE 32

WEFT_DETAIL void weft_arch_set_thread_pointer(const void *zeros)
{
    __asm__ volatile("msr tpidr_el0, %0"
                     :
                     : "r"(weft_arch_compute_thread_pointer(zeros))
                     : "memory");
}

#endif
