/* Unwinds suspended contexts, and memoises the results. Both calls need the registry lock. */
#ifndef WEFT_DEBUG_UNWIND_CACHE_H
#define WEFT_DEBUG_UNWIND_CACHE_H

#include "debug/backtrace.h"

#include <weft/context.h>

/* Appends the frames of `context` to `backtrace`, or nothing if memory has run out. */
void weft_unwind_context(const weft_context *context, weft_backtrace *backtrace);

void weft_clear_unwind_cache(void);

#endif
