/* Types and macros that every weft header shares. */
#ifndef WEFT_COMMON_H
#define WEFT_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* weft's errors are negated errno values. */
#if __has_include(<errno.h>)
#include <errno.h>
#else
#include <weft/detail/errors.h>
#endif

/* Firmware is bare metal or an RTOS: one worker, no heap and no I/O. See <weft/firmware.h>. Of the
 * hosted systems, weft supports only Linux. */
#ifdef __linux__
#define WEFT_FIRMWARE 0
#elif defined(_WIN32) || defined(__CYGWIN__) || defined(__APPLE__) || defined(__NetBSD__) || \
    defined(__OpenBSD__) || defined(__DragonFly__) || defined(__sun) || defined(_AIX) ||     \
    defined(__HAIKU__) || defined(__Fuchsia__) || defined(__gnu_hurd__) ||                   \
    (defined(__FreeBSD__) && !defined(__rtems__))
#error "weft does not support this operating system: it needs Linux, bare metal or an RTOS"
#else
#define WEFT_FIRMWARE 1
#endif

#define WEFT_VERSION_MAJOR 0
#define WEFT_VERSION_MINOR 2
#define WEFT_VERSION_PATCH 0

#define WEFT_API __attribute__((visibility("default")))
#define WEFT_NORETURN __attribute__((noreturn))

#ifdef __cplusplus
#define WEFT_BEGIN_DECLS extern "C" {
#define WEFT_END_DECLS }
#else
#define WEFT_BEGIN_DECLS
#define WEFT_END_DECLS
#endif

/* The entry function of a fiber or coroutine. */
typedef void *(*weft_fn)(void *arg);

/* A stack's memory. `base` is its lowest usable address. */
typedef struct {
    void *base;
    size_t size;
} weft_stack;

/* A garbage collector's callback. It receives one address range, [from, to), that may contain live
 * values. */
typedef void (*weft_roots_fn)(void *from, void *to, void *arg);

/* Switch callbacks, with which a language runtime can swap its per-stack global state. `enter` runs
 * on a stack each time execution switches to it, and `leave` each time execution switches away.
 * Either may be NULL. Neither may block, switch or throw. On firmware, setting them fails with
 * -ENOTSUP. */
typedef struct {
    void (*enter)(void *arg);
    void (*leave)(void *arg);
    void *arg;
} weft_callbacks;

#include <weft/detail/build.h>

#endif
