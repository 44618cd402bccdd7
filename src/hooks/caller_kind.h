/* Which object has called a hook. A fiber must not park inside a replacement allocator: the
 * scheduler calls it too, and so do the other fibers that share a worker's thread-locals. */
#ifndef WEFT_HOOKS_CALLER_KIND_H
#define WEFT_HOOKS_CALLER_KIND_H

typedef enum : unsigned {
    WEFT_CALLER_IS_OTHER,
    WEFT_CALLER_IS_CXX_LIBRARY,
    WEFT_CALLER_MAY_BE_ALLOCATOR, /* the allocator is linked into the executable */
    WEFT_CALLER_IS_ALLOCATOR,
    WEFT_CALLER_KIND_COUNT,
} weft_caller_kind;

weft_caller_kind weft_classify_caller(const void *return_address);

#endif
