/* The annotations that ASan and TSan need for contexts and throws. Other builds generate no code
 * for the annotations, and throw directly with weft_arch_try and weft_arch_unwind. */
#ifndef WEFT_CONTEXT_SANITIZER_H
#define WEFT_CONTEXT_SANITIZER_H

#include "arch/arch.h"

/* Where execution resumes after a throw. */
typedef struct {
    void *frame;
} weft_catch_point;

/* A word of memory of any type. */
typedef uintptr_t __attribute__((may_alias)) weft_any_word;

#ifdef WEFT_SANITIZED

/* Calls `fn(arg)`. weft_unwind_to_catch_point makes that call return early, with any value. */
void *weft_call_with_catch_point(weft_fn fn, void *arg, weft_catch_point *catch_point);
WEFT_NORETURN void weft_unwind_to_catch_point(weft_catch_point *catch_point);

/* Registers a new `context`, and replaces `*entry` with a wrapper that finishes the first switch.
 */
void weft_sanitizer_init_context(weft_context *context, weft_stack stack, void (**entry)(void *));

/* Frees the sanitizer's state for a `context` that will never be resumed. */
void weft_sanitizer_destroy_context(weft_context *context);

/* Stores the running code's fake stack in `context`, for weft_sanitizer_visit_fake_frames. */
void weft_sanitizer_capture_context(weft_context *context);

/* Visits the frames on ASan's fake stack that the words in [`from`, `to`) point to. */
void weft_sanitizer_visit_fake_frames(const weft_context *context, void *from, void *to,
                                      weft_roots_fn visit, void *arg);

#define WEFT_NO_SANITIZE __attribute__((no_sanitize("address", "thread")))

/* The switch is a non-leaf function here, so nothing below the stack pointer is live. */
#define WEFT_LIVE_RED_ZONE 0

#else

#ifdef WEFT_GROWABLE
typedef struct {
    weft_fn fn;
    void *arg;
} weft_bound_call;

/* weft_arch_try is assembly, so its own call of a non-split `fn` would bypass the call thunk. This
 * must not be a tail call, whose return address there would have no argument size marker. */
static inline void *weft_call_through_thunk(void *call)
{
    void *volatile result = ((weft_bound_call *)call)->fn(((weft_bound_call *)call)->arg);
    return result;
}

#define weft_call_with_catch_point(fn, arg, catch_point) \
    weft_arch_try(weft_call_through_thunk, &(weft_bound_call){fn, arg}, &(catch_point)->frame)
#else
#define weft_call_with_catch_point(fn, arg, catch_point) \
    weft_arch_try(fn, arg, &(catch_point)->frame)
#endif
#define weft_unwind_to_catch_point(catch_point) weft_arch_unwind((catch_point)->frame)
#define weft_sanitizer_init_context(context, stack, entry) ((void)(stack), (void)(entry))
#define weft_sanitizer_destroy_context(context) ((void)(context))
#define weft_sanitizer_capture_context(context) ((void)(context))
#define weft_sanitizer_visit_fake_frames(context, from, to, visit, arg) ((void)(context))
#define WEFT_NO_SANITIZE
#define WEFT_LIVE_RED_ZONE WEFT_ARCH_RED_ZONE

#endif

#endif
