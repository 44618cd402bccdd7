/* Helpers that make a call at many different distances from the end of a segment. */
#ifndef STACK_DEPTH_H
#define STACK_DEPTH_H

#include "non_split/non_split.h"

#define NOINLINE __attribute__((noinline))

/* An array that the compiler cannot shrink to the bytes that are used. */
#define DECLARE_FRAME_ARRAY(name, bytes)                                \
    volatile char name[bytes]; /* NOLINT(bugprone-macro-parentheses) */ \
    __asm__ volatile("" : : "r"(name))

/* Calls `fn(arg)` below `depth` frames, each of which then checks that it is intact. */
NOINLINE __attribute__((unused)) static long call_at_depth(long depth, weft_fn fn, void *arg)
{
    volatile long before = depth;
    volatile long after = ~depth;
    long result = depth ? call_at_depth(depth - 1, fn, arg) : (long)fn(arg);
    CHECK(before == depth && after == ~depth);
    return result;
}

static inline void check_at_every_depth(weft_fn fn, long expected)
{
    for (long depth = 0; depth < 150; depth++)
        CHECK_EQ(call_at_depth(depth, fn, NULL), expected);
}

/* Uses `kib` KiB of stack, and returns `kib`. */
NOINLINE static void *use_stack(void *kib)
{
    DECLARE_FRAME_ARRAY(frame, 1000);
    frame[0] = 1;
    frame[999] = 1;
    long callee_result = (long)kib > 1 ? (long)use_stack(as_pointer((long)kib - 1)) : 0;
    return as_pointer(callee_result + frame[0] * frame[999]);
}

/* More than the largest segment. Torture mode maps a segment for each frame, so it uses less. */
static inline long get_multi_segment_kib(void)
{
    return is_torture_enabled() ? 3000 : 20000;
}

static inline void *use_multiple_segments(void *unused)
{
    (void)unused;
    return as_pointer(use_stack(as_pointer(get_multi_segment_kib())) ==
                      as_pointer(get_multi_segment_kib()));
}

#endif
