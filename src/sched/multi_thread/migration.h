/* Whether a started fiber may move to another thread. */
#ifndef WEFT_SCHED_MULTI_THREAD_MIGRATION_H
#define WEFT_SCHED_MULTI_THREAD_MIGRATION_H

#include "fiber/fiber.h"

/* For a migratable fiber that the caller has claimed, or whose steal queue it has locked. A started
 * fiber may change its worker only after this has returned true. */
bool weft_can_migrate_now(weft_fiber *fiber);

/* Locks `fiber` if it belongs to `worker`, and is waiting or in a direct join. Until it is unlocked
 * it can be woken, but cannot leave `worker`. The caller must have pinned the fiber slabs, and no
 * other thread may be running `worker`. */
[[nodiscard]] bool weft_try_lock_parked_fiber(const weft_worker *worker, weft_fiber *fiber);

/* For the driver. False if worker 0 would change its thread while it has a started fiber that is
 * pinned, or could not migrate now even with `migrate`. Its next thread is the caller, unless
 * `is_new_thread`. */
bool weft_can_drive_first_worker(weft_sched *sched, bool is_new_thread);

#endif
