/* In a static program, glibc runs ifunc resolvers, and any of its functions that the program has
 * replaced, before it sets up thread-local storage. Their stack checks would fault on reading the
 * limit. weft-cc links such a program with --wrap=__libc_start_main, so that until glibc sets the
 * thread pointer, the limit reads as zero. A static PIE has not been relocated yet. */
#include "arch/split_stack.h"

typedef int start_fn(void *main, int argc, char **argv, void *init, void *fini, void *loader_fini,
                     void *stack_end);

[[gnu::visibility("hidden")]] start_fn __real___libc_start_main, __wrap___libc_start_main;

int __wrap___libc_start_main(void *main, int argc, char **argv, void *init, void *fini,
                             void *loader_fini, void *stack_end)
{
    static const uintptr_t zeros[256 / sizeof(uintptr_t)] = {};
    weft_arch_set_thread_pointer(zeros);
    return __real___libc_start_main(main, argc, argv, init, fini, loader_fini, stack_end);
}
