#ifndef WEFT_DETAIL_CONTEXT_H
#define WEFT_DETAIL_CONTEXT_H

#include <weft/detail/switch.h>

WEFT_BEGIN_DECLS

WEFT_INLINE void weft_context_switch(weft_context *from, weft_context *to)
{
    weft_detail_detach_segment();
    weft_detail_switch(from, to, NULL);
}

WEFT_INLINE void weft_context_switch_bare(weft_context *from, weft_context *to)
{
    weft_detail_detach_segment();
    weft_detail_transfer_preserving(from, to, 0);
}

WEFT_END_DECLS

#endif
