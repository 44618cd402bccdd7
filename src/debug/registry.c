#include "debug/registry.h"

#include "os/fork.h"

weft_spinlock weft_registry_lock;

static void reset_registry(void)
{
    weft_debug_schedulers = nullptr;
    weft_registry_lock = (weft_spinlock){};
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = reset_registry};
    weft_os_register_fork_handler(&handler);
}

/* Returns the link that points to `sched`, or else the null link that ends the list. */
static weft_sched **find_link(const weft_sched *sched)
{
    weft_assert_locked(&weft_registry_lock);
    weft_sched **link = &weft_debug_schedulers;
    while (*link && *link != sched)
        link = &(*link)->next;
    return link;
}

void weft_register_scheduler(weft_sched *sched)
{
    weft_sched **link = find_link(sched);
    WEFT_ASSERT(!*link && !sched->next);
    *link = sched;
}

void weft_unregister_scheduler(weft_sched *sched)
{
    weft_sched **link = find_link(sched);
    if (*link)
        *link = sched->next;
}
