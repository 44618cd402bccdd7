/* A call stack, innermost frame first. */
#ifndef WEFT_DEBUG_BACKTRACE_H
#define WEFT_DEBUG_BACKTRACE_H

#include "base/base.h"

constexpr unsigned WEFT_MAX_BACKTRACE_DEPTH = 48;

typedef struct {
    unsigned depth;
    uintptr_t pcs[WEFT_MAX_BACKTRACE_DEPTH]; /* in a caller's frame, the return address minus 1 */
} weft_backtrace;

static inline bool weft_is_backtrace_full(const weft_backtrace *backtrace)
{
    return backtrace->depth == WEFT_MAX_BACKTRACE_DEPTH;
}

static inline void weft_append_frame(weft_backtrace *backtrace, uintptr_t pc)
{
    if (!weft_is_backtrace_full(backtrace))
        backtrace->pcs[backtrace->depth++] = pc;
}

#endif
