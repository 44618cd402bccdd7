/* The library updates a coroutine's state before each switch; the switch itself is inline. */
#ifndef WEFT_DETAIL_CORO_H
#define WEFT_DETAIL_CORO_H

#include <weft/detail/switch.h>

WEFT_BEGIN_DECLS

/* The first member of a weft_coro. */
typedef struct {
    weft_context context, resumer;
    void *value;
    WEFT_HOSTED_ONLY(const weft_callbacks *callbacks;) /* of the side that is not running */
    bool done;
} weft_coro_head;

WEFT_API void weft_detail_coro_enter(weft_coro *coro, void *const *value);
WEFT_API weft_coro_head *weft_detail_coro_leave(void *value);
WEFT_API void weft_detail_coro_finish(weft_coro *coro);

WEFT_INLINE bool weft_coro_resume(weft_coro *coro, void **value)
{
    weft_coro_head *head = (weft_coro_head *)coro;
    if (WEFT_LIKELY(!head->done)) {
        weft_detail_coro_enter(coro, value);
        weft_detail_switch(&head->resumer, &head->context, head->callbacks);
    }
    if (value)
        *value = head->value;
    if (WEFT_LIKELY(!head->done))
        return true;
    weft_detail_coro_finish(coro);
    return false;
}

WEFT_INLINE void *weft_coro_yield(void *value)
{
    weft_coro_head *head = weft_detail_coro_leave(value);
    weft_detail_switch(&head->context, &head->resumer, head->callbacks);
    return head->value;
}

WEFT_END_DECLS

#endif
