/* Selects the CPU's inline operations. Each CPU's file defines:
 *
 *   weft_arch_switch(from, to, reset)  saves sp, fp and pc, and declares the rest clobbered
 *   weft_arch_jump(to, reset)          the same, saving nothing
 *   WEFT_ARCH_RED_ZONE                 bytes below sp that may be live
 *   WEFT_ARCH_FP_MODES                 1 if the CPU has floating-point modes, and then also
 *   weft_fp_modes, weft_arch_save_modes, weft_arch_load_modes
 *   WEFT_ARCH_THREAD_WORD(out, name)   on Linux: reads a thread-local pointer, in assembly because
 *                                      a compiler would keep its address across a switch
 *   weft_arch_set_stack_limit(limit)         for growable stacks: sets the thread's stack limit
 *
 * For state that a compiler preserves across a call but not across a clobber, it may also define:
 *
 *   weft_arch_needs_call(reset)        true if this switch must be made by an out-of-line call
 *   weft_arch_after_switch()           runs after each inline switch
 *
 * A switch returns `from`, which arrives in a register and so need not be spilled.
 * `reset` tells a context that has never run to start with the default FP modes.
 *
 * clang may address a frame through a base register, and then ignores a clobber of it. Under clang
 * the switch therefore saves that register itself, in a frame record {fp, pc, base} on the stack,
 * and the context's fp points at the record. Only the code that resumes reads it, so the two
 * compilers' contexts mix. */
#ifndef WEFT_DETAIL_ARCH_H
#define WEFT_DETAIL_ARCH_H

#if !defined(__ELF__)
#error "weft has no context switch for this CPU and ABI: it needs ELF, so not Windows or macOS"
#elif defined(__x86_64__) && defined(__LP64__) && defined(__linux__)
#include <weft/detail/arch_x86_64.h>
#elif defined(__aarch64__) && defined(__LP64__) && defined(__linux__)
#include <weft/detail/arch_aarch64.h>
#elif defined(__riscv) && !defined(__riscv_32e) && !defined(__riscv_abi_rve)
#include <weft/detail/arch_riscv.h>
#elif defined(__arm__) && __ARM_ARCH_ISA_THUMB == 2 && defined(__ARM_EABI__)
#include <weft/detail/arch_arm.h>
#elif defined(__XTENSA__) && !defined(__linux__)
#include <weft/detail/arch_xtensa.h>
#elif defined(__riscv)
#error "weft has no context switch for this CPU and ABI: RISC-V with 16 registers (RV32E)"
#elif defined(__arm__)
#error "weft has no context switch for this CPU and ABI: Arm without Thumb-2, such as Cortex-M0"
#elif (defined(__x86_64__) || defined(__aarch64__)) && !defined(__LP64__)
#error "weft has no context switch for this CPU and ABI: 32-bit pointers (x32 or ILP32)"
#elif defined(__x86_64__) || defined(__aarch64__)
#error "weft has no context switch for this CPU and ABI: x86-64 or aarch64 without Linux"
#elif defined(__XTENSA__)
#error "weft has no context switch for this CPU and ABI: Xtensa with Linux"
#elif defined(__i386__)
#error "weft has no context switch for this CPU and ABI: i386"
#elif defined(__powerpc__)
#error "weft has no context switch for this CPU and ABI: PowerPC"
#elif defined(__mips__)
#error "weft has no context switch for this CPU and ABI: MIPS"
#elif defined(__s390__)
#error "weft has no context switch for this CPU and ABI: s390"
#elif defined(__loongarch__)
#error "weft has no context switch for this CPU and ABI: LoongArch"
#elif defined(__sparc__)
#error "weft has no context switch for this CPU and ABI: SPARC"
#elif defined(__AVR__)
#error "weft has no context switch for this CPU and ABI: AVR"
#else
#error "weft has no context switch for this CPU and ABI: not x86-64, Arm, RISC-V or Xtensa"
#endif

WEFT_BEGIN_DECLS

#ifndef weft_arch_needs_call
#define weft_arch_needs_call(reset) 0
#endif

#ifndef weft_arch_after_switch
#define weft_arch_after_switch() ((void)0)
#endif

#if !WEFT_ARCH_FP_MODES
typedef char weft_fp_modes;
#define weft_arch_save_modes(modes) ((void)(modes))
#define weft_arch_load_modes(modes) ((void)(modes))
#endif

#if WEFT_FIRMWARE
extern struct weft_thread_state *weft_detail_thread_state;

WEFT_DETAIL struct weft_thread_state *weft_arch_get_thread_state(void)
{
    return weft_detail_thread_state;
}
#else
WEFT_DETAIL struct weft_thread_state *weft_arch_get_thread_state(void)
{
    struct weft_thread_state *thread;
    WEFT_ARCH_THREAD_WORD(thread, "weft_detail_thread_state");
    return thread;
}
#endif

WEFT_END_DECLS

#endif
