#include "sched/single_thread/timer_list.h"

void weft_timer_list_insert(weft_timer_list *list, weft_timer *timer, int64_t deadline,
                            weft_timer_callback callback)
{
    weft_timer **link = &list->first;
    while (*link && (*link)->deadline <= deadline)
        link = &(*link)->next;
    *timer = (weft_timer){deadline, *link, callback};
    *link = timer;
}

void weft_timer_list_remove(weft_timer_list *list, weft_timer *timer)
{
    weft_timer **link = &list->first;
    while (*link && *link != timer)
        link = &(*link)->next;
    if (*link)
        *link = timer->next;
}
