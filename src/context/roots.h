#ifndef WEFT_CONTEXT_ROOTS_H
#define WEFT_CONTEXT_ROOTS_H

#include "context/sanitizer.h"

/* The body of weft_context_roots. It is inline because sanitizer.c, which it calls, needs it too.
 */
static inline void weft_visit_context_roots(const weft_context *context, weft_stack stack,
                                            weft_roots_fn visit, void *arg)
{
    char *base = stack.base;
    char *live_start = (char *)context->sp - WEFT_LIVE_RED_ZONE;
    live_start = WEFT_MAX(live_start, base);
    visit((void *)&context->fp, (void *)(&context->fp + 1), arg);
    visit(live_start, base + stack.size, arg);
    weft_sanitizer_visit_fake_frames(context, live_start, base + stack.size, visit, arg);
}

#endif
