/* The inline definitions of <weft/chan.h>. */
#ifndef WEFT_DETAIL_CHAN_H
#define WEFT_DETAIL_CHAN_H

#include <weft/detail/block.h>

WEFT_BEGIN_DECLS

WEFT_API weft_execution_context *weft_detail_send(weft_op *op, weft_chan *chan, const void *item);
WEFT_API weft_execution_context *weft_detail_recv(weft_op *op, weft_chan *chan, void *item);
WEFT_API weft_execution_context *weft_detail_select(weft_op *op, weft_case *cases, size_t count);

WEFT_INLINE int weft_chan_send(weft_chan *chan, const void *item)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_send(&op, chan, item));
}

WEFT_INLINE int weft_chan_recv(weft_chan *chan, void *item)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_recv(&op, chan, item));
}

WEFT_INLINE int weft_select(weft_case *cases, size_t count)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_select(&op, cases, count));
}

WEFT_END_DECLS

#endif
