/* The list of this process's schedulers, in creation order. The child of a fork starts with none.
 *
 * `weft_registry_lock` guards the list, so no registered scheduler is freed while it is held. It
 * also serialises reports, which share the unwinder. It is acquired before any trace track's lock.
 * It is not a pthread mutex, because libweft-hooks would park a fiber on one. */
#ifndef WEFT_DEBUG_REGISTRY_H
#define WEFT_DEBUG_REGISTRY_H

#include "sched/scheduler.h"

extern weft_spinlock weft_registry_lock;

/* The head of the list, which tools/weft-gdb.py also reads. */
WEFT_API extern weft_sched *weft_debug_schedulers;

/* Both need the lock. Removing a scheduler that is not in the list does nothing. */
void weft_register_scheduler(weft_sched *sched);
void weft_unregister_scheduler(weft_sched *sched);

#endif
