/* How inline code is declared, and the check that a file and the library agree on sanitizers. */
#ifndef WEFT_DETAIL_BUILD_H
#define WEFT_DETAIL_BUILD_H

/* Always inlined and never emitted, because a switch must be compiled into its caller's frame. */
#define WEFT_DETAIL extern __inline__ __attribute__((gnu_inline, always_inline))

/* A public inline function. Its address is that of an exported definition, which the library
 * compiles from the same source by defining this macro as empty. */
#ifndef WEFT_INLINE
#define WEFT_INLINE WEFT_DETAIL
#endif

#define WEFT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define WEFT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* For code that only a hosted system needs. On firmware its identifiers need not be declared. */
#if WEFT_FIRMWARE
#define WEFT_HOSTED_ONLY(...)
#define WEFT_HOSTED_AND(condition) 0
#else
#define WEFT_HOSTED_ONLY(...) __VA_ARGS__
#define WEFT_HOSTED_AND(condition) (condition)
#endif

/* For WEFT_WITH_TIMEOUT. clang's -Wpedantic rejects __COUNTER__. With __LINE__, blocks nested on
 * one line shadow each other's variables, which is harmless. */
#ifdef __clang__
#define WEFT_DETAIL_BLOCK_ID __LINE__
#define WEFT_DETAIL_ALLOW_SHADOWING(...)                                              \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wshadow\"") \
        __VA_ARGS__ _Pragma("clang diagnostic pop")
#else
#define WEFT_DETAIL_BLOCK_ID __COUNTER__
#define WEFT_DETAIL_ALLOW_SHADOWING(...) __VA_ARGS__
#endif

#ifdef __has_feature
#define WEFT_HAS_FEATURE(name) __has_feature(name)
#else
#define WEFT_HAS_FEATURE(name) 0
#endif

#if !defined(WEFT_ASAN) && (defined(__SANITIZE_ADDRESS__) || WEFT_HAS_FEATURE(address_sanitizer))
#define WEFT_ASAN 1
#endif
#if !defined(WEFT_TSAN) && (defined(__SANITIZE_THREAD__) || WEFT_HAS_FEATURE(thread_sanitizer))
#define WEFT_TSAN 1
#endif

/* Each build of the library defines one of these symbols, so a mismatch is a link error whose
 * symbol names the library to use. */
#if defined(WEFT_ASAN)
#define WEFT_FLAVOUR weft_code_built_with_address_sanitizer_must_link_libweft_asan
#elif defined(WEFT_TSAN)
#define WEFT_FLAVOUR weft_code_built_with_thread_sanitizer_must_link_libweft_tsan
#else
#define WEFT_FLAVOUR weft_code_built_without_sanitizers_must_link_plain_libweft
#endif

#if defined(WEFT_ASAN) || defined(WEFT_TSAN)
#define WEFT_SANITIZED 1
#define WEFT_FLAVOUR_RETAIN __attribute__((used, retain))
#else
#define WEFT_FLAVOUR_RETAIN __attribute__((used))
#endif

#if !WEFT_FIRMWARE
WEFT_BEGIN_DECLS
WEFT_API extern const char WEFT_FLAVOUR;
WEFT_FLAVOUR_RETAIN static const char *const weft_flavour_check = &WEFT_FLAVOUR;
WEFT_END_DECLS
#endif

#endif
