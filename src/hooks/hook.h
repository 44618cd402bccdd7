/* The macros that define a hook, which is a function that interposes the C library's.
 *
 * Each *_hooks.c file defines one family of hooks and exports nothing else. The other files hold
 * what the families share. libweft-hooks can be a shared library, so it uses only libweft's
 * exported functions and its inline internal headers. */
#ifndef WEFT_HOOKS_HOOK_H
#define WEFT_HOOKS_HOOK_H

#include "base/assert.h"
#include "base/atomic.h"
#include "context/migration_disable.h"

#include <weft/detail/hooks.h>
#include <weft/weft.h>

/* The next definition of a hooked function, which is usually the C library's. */
#define REAL_ADDRESS(name) \
    (weft_load(&real_##name, RELAXED) ?: weft_hook_resolve(&real_##name, #name))
#define REAL(name) ((typeof(name) *)REAL_ADDRESS(name))

/* Declares what REAL(name) needs. The symbol is resolved on first use, and at the latest by a
 * constructor, because a signal handler cannot call dlsym. */
#define DECLARE_REAL(name)                                             \
    static void *real_##name;                                          \
    __attribute__((constructor)) static void resolve_real_##name(void) \
    {                                                                  \
        weft_hook_resolve(&real_##name, #name);                        \
    }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators and argument lists
/* Defines `name`. If the caller can park, it runs the block that follows, which other hooks can
 * call as name_in_fiber. Otherwise it calls the real function. During the block, only a
 * virtual thread can migrate. errno is preserved unless the block returns -1. */
#define HOOK(type, name, parameters, arguments)                                          \
    DECLARE_REAL(name)                                                                   \
    static type name##_in_fiber parameters;                                              \
    WEFT_NOINLINE static type name##_slow parameters                                     \
    {                                                                                    \
        if (!weft_hook_can_park())                                                       \
            return REAL(name) arguments;                                                 \
        int saved_errno = errno;                                                         \
        weft_disable_migration(weft_hook_get_running_context());                         \
        type result = name##_in_fiber arguments;                                         \
        weft_enable_migration(weft_hook_get_running_context());                          \
        if (result != (type) - 1)                                                        \
            errno = saved_errno;                                                         \
        return result;                                                                   \
    }                                                                                    \
    WEFT_API type name parameters                                                        \
    {                                                                                    \
        if (weft_hook_is_in_fiber() || WEFT_UNLIKELY(!weft_load(&real_##name, RELAXED))) \
            return name##_slow arguments;                                                \
        return REAL(name) arguments;                                                     \
    }                                                                                    \
    static type name##_in_fiber parameters

#define HOOK_ALIAS(name, original) \
    WEFT_API extern typeof(name) name __attribute__((alias(#original)))

/* Defines the symbol by which link_anchor.c pulls a *_hooks.c file into a static link. */
#define HOOK_FILE(name) const char weft_hooks_##name = 0
// NOLINTEND(bugprone-macro-parentheses)

/* Stores the next definition of `name` in `*cache`, and returns it. Exits if there is none. */
WEFT_COLD void *weft_hook_resolve(void **cache, const char *name);

/* False outside a fiber, in a signal handler, and in the child of a fiber's fork. */
bool weft_hook_can_park(void);

static inline weft_execution_context *weft_hook_get_running_context(void)
{
    return weft_arch_get_thread_state()->running;
}

/* An inline check that weft_hook_can_park implies. */
static inline bool weft_hook_is_in_fiber(void)
{
    return weft_hook_get_running_context()->is_fiber;
}

/* Converts a negative errno value to -1 and errno. */
static inline ssize_t weft_to_libc_result(ssize_t result)
{
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

/* Converts -1 and errno to a negative errno value. */
static inline ssize_t weft_from_libc_result(ssize_t result)
{
    return result >= 0 ? result : -errno;
}

/* The bounds check of a function's _FORTIFY_SOURCE variant. */
static inline void weft_check_buffer_size(size_t size, size_t buffer_size)
{
    extern WEFT_API WEFT_NORETURN void __chk_fail(void);
    if (size > buffer_size)
        __chk_fail();
}

#endif
