/* What every source file needs. Nothing here depends on a C library. */
#ifndef WEFT_BASE_BASE_H
#define WEFT_BASE_BASE_H

#include <weft/common.h>

#define WEFT_CACHE_LINE 64
#define WEFT_CACHE_ALIGNED WEFT_HOSTED_ONLY(alignas(WEFT_CACHE_LINE))
#define WEFT_COLD __attribute__((cold, noinline))
#define WEFT_NOINLINE WEFT_HOSTED_ONLY(__attribute__((noinline)))
#define WEFT_HOT_INLINE static inline WEFT_HOSTED_ONLY(__attribute__((always_inline)))

/* For a caller whose frame must stay small. Without optimisation, inlined locals never share slots.
 */
#ifdef __OPTIMIZE__
#define WEFT_INLINE_IF_OPTIMIZED WEFT_HOT_INLINE
#else
#define WEFT_INLINE_IF_OPTIMIZED static inline
#endif

/* Redeclares a function that the file calls only after the program has used its feature, and so has
 * linked it. On firmware the reference is weak, so it extracts no archive member and costs no
 * flash. */
#if WEFT_FIRMWARE
// NOLINTNEXTLINE(bugprone-macro-parentheses): `function` is a declarator
#define WEFT_LINK_ON_USE(function) extern typeof(function) function __attribute__((weak))
#else
#define WEFT_LINK_ON_USE(function) extern typeof(function) function
#endif

/* For a function that a header defines and many files use. On a hosted system it is inline, for
 * speed. On firmware it is weak, so that the linker keeps one copy. */
#if WEFT_FIRMWARE
#define WEFT_SHARED_INLINE __attribute__((weak))
#define WEFT_SHARED_HOT_INLINE WEFT_SHARED_INLINE
#else
#define WEFT_SHARED_INLINE static inline
#define WEFT_SHARED_HOT_INLINE WEFT_HOT_INLINE
#endif

#if !WEFT_FIRMWARE
/* Marks per-thread data. A fiber that can migrate accesses it only through
 * weft_arch_get_thread_state, because a compiler may keep its address across a switch. */
#define WEFT_THREAD_LOCAL thread_local __attribute__((tls_model("initial-exec")))
#endif

#define WEFT_CONTAINER_OF(pointer, type, member) \
    ((type *)((char *)(pointer) - offsetof(type, member)))
#define WEFT_ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define WEFT_MIN(left, right) ((left) < (right) ? (left) : (right))
#define WEFT_MAX(left, right) ((left) > (right) ? (left) : (right))

/* `alignment` must be a power of two. */
static inline size_t weft_round_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) & ~(alignment - 1);
}

#endif
