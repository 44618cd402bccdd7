/* An intrusive, circular, doubly linked list. A zeroed list is empty and takes one word.
 * Most lists hold at most one link, and the branch hints assume that. */
#ifndef WEFT_BASE_LIST_H
#define WEFT_BASE_LIST_H

#include "base/assert.h"

#include <weft/detail/link.h>

static inline weft_link *weft_list_get_last(const weft_list *list)
{
    return list->first ? list->first->prev : nullptr;
}

/* Returns a null pointer if `link` is the last. */
static inline weft_link *weft_list_get_next(const weft_list *list, const weft_link *link)
{
    return link->next == list->first ? nullptr : link->next;
}

/* The loop body must not modify `list`. */
#define WEFT_LIST_FOR_EACH(link, list) \
    for (weft_link * (link) = (list)->first; (link); (link) = weft_list_get_next(list, link))

static inline void weft_list_insert_after(weft_link *before, weft_link *link)
{
    weft_link *after = before->next;
    WEFT_ASSERT(after->prev == before && link != before && link != after);
    link->next = after;
    after->prev = link;
    link->prev = before;
    before->next = link;
}

WEFT_SHARED_INLINE void weft_list_push_back(weft_list *list, weft_link *link)
{
    if (WEFT_UNLIKELY(list->first))
        weft_list_insert_after(list->first->prev, link);
    else
        list->first = link->next = link->prev = link;
}

static inline void weft_list_push_front(weft_list *list, weft_link *link)
{
    weft_list_push_back(list, link);
    list->first = link;
}

WEFT_SHARED_INLINE void weft_list_remove(weft_list *list, weft_link *link)
{
    weft_link *next = link->next;
    WEFT_ASSERT(list->first && next->prev == link && link->prev->next == link);
    if (WEFT_LIKELY(next == link)) {
        WEFT_ASSERT(list->first == link);
        list->first = nullptr;
        return;
    }
    next->prev = link->prev;
    link->prev->next = next;
    if (list->first == link)
        list->first = next;
}

static inline weft_link *weft_list_pop(weft_list *list)
{
    weft_link *link = list->first;
    if (link)
        weft_list_remove(list, link);
    return link;
}

/* Moves every link of `source` to the back of `destination`. */
static inline void weft_list_splice(weft_list *destination, weft_list *source)
{
    WEFT_ASSERT(destination != source);
    weft_link *first = source->first;
    if (!first)
        return;
    source->first = nullptr;
    if (!destination->first) {
        destination->first = first;
        return;
    }
    weft_link *last = first->prev;
    first->prev = destination->first->prev;
    first->prev->next = first;
    last->next = destination->first;
    destination->first->prev = last;
}

#endif
