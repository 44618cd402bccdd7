#include "os/thread_pointer.h"

#include "arch/arch.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

WEFT_THREAD_LOCAL ptrdiff_t weft_detail_carrier_offset;

#ifdef __x86_64__

enum : long { HWCAP2_HAS_FSGSBASE = 2, ARCH_PRCTL_SET_FS = 0x1002 };

/* Linux enables the instruction from 5.9 on, and valgrind never does. */
static bool has_fsgsbase;

__attribute__((constructor)) static void detect_fsgsbase(void)
{
    has_fsgsbase = getauxval(AT_HWCAP2) & HWCAP2_HAS_FSGSBASE;
}

static inline uintptr_t read_register(void)
{
    uintptr_t value;
    __asm__ volatile("movq %%fs:0, %0" : "=r"(value) : : "memory");
    return value;
}

static inline void write_register(uintptr_t value)
{
    if (WEFT_LIKELY(has_fsgsbase))
        __asm__ volatile("wrfsbase %0" : : "r"(value) : "memory");
    else
        syscall(SYS_arch_prctl, ARCH_PRCTL_SET_FS, value);
}

#else

#define read_register() ((uintptr_t)__builtin_thread_pointer())

static inline void write_register([[maybe_unused]] uintptr_t value)
{
#if defined(__aarch64__)
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(value) : "memory");
#elif defined(__riscv)
    __asm__ volatile("mv tp, %0" : : "r"(value) : "memory");
#else
    __builtin_trap(); /* the hooks, and so virtual threads, need a 64-bit CPU */
#endif
}

#endif

/* The assembly keeps link-time optimization from treating the result as a constant. */
__attribute__((noinline)) uintptr_t weft_os_get_thread_pointer(void)
{
    __asm__ volatile("" : : : "memory");
    return read_register();
}

__attribute__((noinline)) void weft_os_set_thread_pointer(uintptr_t thread_pointer)
{
    ptrdiff_t offset = (ptrdiff_t)(thread_pointer - read_register());
    WEFT_OTHER_LOCAL(weft_detail_carrier_offset, offset) = weft_detail_carrier_offset - offset;
#ifdef WEFT_GROWABLE
    /* The caller stays on its segment, so the stack limit moves to the new descriptor. */
    char *limit;
#ifdef __x86_64__
    __asm__ volatile("movq %%fs:0x70, %0" : "=r"(limit) : : "memory");
#else
    WEFT_ARCH_THREAD_WORD(limit, "weft_detail_stack_limit");
#endif
    weft_arch_set_stack_limit(NULL);
    write_register(thread_pointer);
    weft_arch_set_stack_limit(limit);
#else
    write_register(thread_pointer);
#endif
}

__attribute__((noinline)) void *weft_detail_call_on_carrier(weft_fn fn, void *arg)
{
    __asm__("" : "+r"(fn)); /* prevents inlining */
    ptrdiff_t offset = weft_detail_carrier_offset;
    if (!offset)
        return fn(arg);
    uintptr_t thread_pointer = read_register();
    weft_os_set_thread_pointer(thread_pointer + (uintptr_t)offset);
    void *result = fn(arg);
    weft_os_set_thread_pointer(thread_pointer);
    return result;
}
