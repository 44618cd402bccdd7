#include "os/memory_checkers.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_STACK_REGISTER(first, last) 0
#define VALGRIND_STACK_DEREGISTER(id) (void)0
#define VALGRIND_MAKE_MEM_UNDEFINED(memory, size) 0
#define VALGRIND_MAKE_MEM_DEFINED(memory, size) 0
#define VALGRIND_DISABLE_ERROR_REPORTING (void)0
#define VALGRIND_ENABLE_ERROR_REPORTING (void)0
#endif

#define WEAK __attribute__((weak, visibility("default")))
WEAK void __lsan_register_root_region(const void *memory, size_t size);
WEAK void __lsan_unregister_root_region(const void *memory, size_t size);
WEAK void __asan_unpoison_memory_region(const volatile void *memory, size_t size);

bool weft_checker_is_valgrind_active(void)
{
    return RUNNING_ON_VALGRIND;
}

bool weft_checker_is_leak_check_active(void)
{
    return __lsan_register_root_region != nullptr;
}

void weft_checker_add_roots(void *memory, size_t size)
{
    if (weft_checker_is_leak_check_active())
        __lsan_register_root_region(memory, size);
}

void weft_checker_remove_roots(void *memory, size_t size)
{
    if (weft_checker_is_leak_check_active())
        __lsan_unregister_root_region(memory, size);
}

unsigned weft_checker_register_stack(weft_stack stack)
{
    weft_checker_add_roots(stack.base, stack.size);
    return VALGRIND_STACK_REGISTER(stack.base, (char *)stack.base + stack.size - 1);
}

void weft_checker_unregister_stack(weft_stack stack, unsigned id)
{
    weft_checker_remove_roots(stack.base, stack.size);
    (void)id; /* on a CPU that valgrind does not support, its macros drop their arguments */
    VALGRIND_STACK_DEREGISTER(id);
}

void weft_checker_reset_stack(weft_stack stack)
{
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(stack.base, stack.size);
    (void)VALGRIND_MAKE_MEM_UNDEFINED(stack.base, stack.size);
}

void weft_checker_suppress_errors(void)
{
    VALGRIND_DISABLE_ERROR_REPORTING;
}

void weft_checker_restore_errors(void *result, size_t size)
{
    (void)result, (void)size;
    VALGRIND_ENABLE_ERROR_REPORTING;
    (void)VALGRIND_MAKE_MEM_DEFINED(result, size);
}
