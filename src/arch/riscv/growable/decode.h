#ifndef WEFT_ARCH_RISCV_GROWABLE_DECODE_H
#define WEFT_ARCH_RISCV_GROWABLE_DECODE_H

WEFT_DETAIL bool weft_arch_has_stack_check(const void *function)
{
    return *(const uint16_t *)function == 0x6037 &&
           weft_arch_read_code_word(function, 0) == 0x65746037;
}

WEFT_DETAIL size_t weft_arch_get_required_stack_size(const void *function)
{
    return (weft_arch_read_code_word(function, 4) & 0xfffff000) +
           (uint32_t)((int32_t)weft_arch_read_code_word(function, 8) >> 20);
}

WEFT_DETAIL unsigned weft_arch_get_argument_size_marker(const void *return_address)
{
    uint32_t word = weft_arch_read_code_word(return_address, 0);
    return (word & 0xfff00fff) == 0x57400037 ? word >> 12 & 0xff : 0;
}

#define WEFT_ARCH_RETURN_ADDRESS_SIZE 0
#define WEFT_SEGMENT_RED_ZONE 32

WEFT_DETAIL void weft_arch_set_thread_pointer(const void *zeros)
{
    __asm__ volatile("mv tp, %0" : : "r"(weft_arch_compute_thread_pointer(zeros)) : "memory");
}

#endif
