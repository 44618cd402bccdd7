/* What growable stacks need from a CPU. Each CPU's decode.h decodes the code that weft-cc emits:
 *
 *   weft_arch_has_stack_check(function)
 *       whether `function` begins with a stack check, which means that weft-cc compiled it
 *   weft_arch_get_required_stack_size(function)
 *       the bytes of stack that its check requires
 *   weft_arch_get_argument_size_marker(return_address)
 *       1 + the size of the call's stack arguments in 16-byte units, or 0 if it has no marker
 *   weft_arch_set_thread_pointer(zeros)
 *       makes the stack limit read as 0. `zeros` points at 256 zero bytes
 *   WEFT_ARCH_RETURN_ADDRESS_SIZE
 *       the bytes that a call instruction pushes
 *   WEFT_SEGMENT_RED_ZONE
 *       the bytes below the old segment's limit that a stack split uses
 *
 * A failed check or a call thunk jumps to __morestack, in cc/runtime. That switches to the worker's
 * scratch stack to call weft_split_stack_push, calls the function again on the new segment, and
 * finally calls weft_split_stack_pop. */
#ifndef WEFT_ARCH_SPLIT_STACK_H
#define WEFT_ARCH_SPLIT_STACK_H

#include "arch/arch.h"
#include "base/split_stack_abi.h"

WEFT_DETAIL uint32_t weft_arch_read_code_word(const void *code, size_t offset)
{
    typedef uint32_t __attribute__((aligned(1), may_alias)) unaligned_word;
    return *(const unaligned_word *)((const char *)code + offset);
}

#if defined(__x86_64__)
#include "arch/x86_64/growable/decode.h"
#else
extern WEFT_API __thread char *weft_detail_stack_limit __attribute__((tls_model("initial-exec")));

/* Returns the thread pointer for which weft_detail_stack_limit is at `limit_address`. */
WEFT_DETAIL uintptr_t weft_arch_compute_thread_pointer(const void *limit_address)
{
    return (uintptr_t)limit_address + (uintptr_t)__builtin_thread_pointer() -
           (uintptr_t)&weft_detail_stack_limit;
}

#ifdef __aarch64__
#include "arch/aarch64/growable/decode.h"
#else
#include "arch/riscv/growable/decode.h"
#endif

/* These CPUs reserve no word for the stack limit in the thread control block. */
#define WEFT_ARCH_LIMIT_IS_A_VARIABLE

WEFT_DETAIL char *weft_arch_get_stack_limit(void)
{
    char *limit;
    WEFT_ARCH_THREAD_WORD(limit, "weft_detail_stack_limit");
    return limit;
}

/* On these CPUs, every stack split saves the floating-point argument registers. */
#define weft_arch_call_preserving_vectors(fn, arg) fn(arg)
#endif

#endif
