#ifndef WEFT_DETAIL_SCOPE_H
#define WEFT_DETAIL_SCOPE_H

#include <weft/detail/block.h>

WEFT_BEGIN_DECLS

WEFT_API weft_execution_context *weft_detail_scope_close(weft_op *op, weft_scope *scope);

/* weft_scope_close for a scope inside one of the library's calls. It never yields. */
WEFT_API int weft_detail_close_childless_scope(weft_scope *scope);

WEFT_INLINE int weft_scope_close(weft_scope *scope)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_scope_close(&op, scope));
}

WEFT_END_DECLS

#endif
