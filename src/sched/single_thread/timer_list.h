/* A worker's timers as a sorted list, since a wheel would take kilobytes. Interrupt handlers do not
 * touch it. */
#ifndef WEFT_SCHED_SINGLE_THREAD_TIMER_LIST_H
#define WEFT_SCHED_SINGLE_THREAD_TIMER_LIST_H

#include "fiber/fiber.h"

typedef struct {
    weft_spinlock lock; /* takes no space */
    weft_timer *first;
} weft_timer_list;

static inline int64_t weft_timer_list_get_next_deadline(const weft_timer_list *list)
{
    return list->first ? list->first->deadline : WEFT_NEVER;
}

static inline void weft_timer_list_fire_due(weft_timer_list *list, int64_t now)
{
    for (weft_timer *timer; (timer = list->first) && timer->deadline <= now; timer->callback(timer))
        list->first = timer->next;
}

void weft_timer_list_insert(weft_timer_list *list, weft_timer *timer, int64_t deadline,
                            weft_timer_callback callback);

/* Does nothing if `timer` is not pending. */
void weft_timer_list_remove(weft_timer_list *list, weft_timer *timer);

#endif
