#ifndef WEFT_DETAIL_CLOCK_H
#define WEFT_DETAIL_CLOCK_H

#include <weft/detail/block.h>

WEFT_BEGIN_DECLS

WEFT_API weft_execution_context *weft_detail_sleep(weft_op *op, int64_t time, bool is_relative);

WEFT_INLINE int weft_sleep(int64_t duration)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_sleep(&op, duration, true));
}

WEFT_INLINE int weft_sleep_until(int64_t deadline)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_sleep(&op, deadline, false));
}

WEFT_END_DECLS

#endif
