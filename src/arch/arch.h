/* What the library needs from a CPU besides the inline switch. Each CPU's cpu.h defines:
 *
 *   weft_arch_make_context(context, top, entry, arg)
 *       builds the initial frame below `top`, which is aligned
 *
 * For a hosted system, it also defines:
 *
 *   weft_arch_remake_context(context, top, arg)
 *       the same, reusing the initial frame and entry that are still below `top`
 *   weft_arch_relax()             pauses for one iteration of a spin loop
 *   weft_arch_fence()             orders earlier stores before later loads
 *   weft_arch_fence_after_lock()  the same, directly after a spin lock has been acquired
 *
 * If its ABI lets a caller defer saving some state, it defines:
 *
 *   weft_arch_flush_lazy_state()  completes that save, before a switch
 *
 * If a new context inherits the callee-saved registers of the one that starts it, it defines:
 *
 *   weft_arch_clear_inherited_registers()  zeroes them in the calling function */
#ifndef WEFT_ARCH_ARCH_H
#define WEFT_ARCH_ARCH_H

#include "base/atomic.h"

#include <weft/context.h>
#include <weft/detail/switch.h>

#define WEFT_STACK_ALIGNMENT 16

/* Labels in the CPU's start.S: where a new context begins, and where its entry returns to. */
__attribute__((visibility("hidden"))) extern const char weft_arch_start[], weft_arch_trap[];

/* In the CPU's try.S. weft_arch_try saves the callee-saved registers, sets `*frame`, and calls
 * `fn(arg)`. Passing that `frame` to weft_arch_unwind makes weft_arch_try return at once. */
__attribute__((visibility("hidden"))) void *weft_arch_try(weft_fn fn, void *arg, void **frame);
__attribute__((visibility("hidden"))) WEFT_NORETURN void weft_arch_unwind(void *frame);

#if defined(__x86_64__)
#include "arch/x86_64/cpu.h"
#elif defined(__aarch64__)
#include "arch/aarch64/cpu.h"
#elif defined(__riscv)
#include "arch/riscv/cpu.h"
#elif defined(__arm__)
#include "arch/arm/cpu.h"
#elif defined(__XTENSA__)
#include "arch/xtensa/cpu.h"
#endif

#ifndef WEFT_ARCH_STACK_LIMIT
#define weft_arch_set_initial_limit(context, limit) ((void)0)
#endif

#ifndef weft_arch_flush_lazy_state
#define weft_arch_flush_lazy_state() ((void)0)
#endif

#ifndef weft_arch_clear_inherited_registers
#define weft_arch_clear_inherited_registers() ((void)0)
#endif

/* An interrupt handler observes its core's accesses in program order. */
#if WEFT_FIRMWARE
#define weft_arch_relax() ((void)0)
#define weft_arch_fence() weft_compiler_fence()
#define weft_arch_fence_after_lock() weft_arch_fence()
#endif

#endif
