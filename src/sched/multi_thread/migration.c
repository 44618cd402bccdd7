/* Compilers keep the address of errno and other thread-locals across calls, and on another thread
 * that address is wrong. A switch spills every live value, so a scan of the stack finds any such
 * address, and the fiber then stays on its worker. A false match only prevents a migration. A
 * virtual thread takes its thread-locals with it, and needs no scan.
 *
 * The acquire of `on_cpu` pairs with the release in weft_detail_finish_switch, after which the
 * fiber's stack is complete.
 *
 * The fiber's lock orders a migration with weft_try_lock_parked_fiber. Either the migration finds
 * it held and is abandoned, or the holder sees the claim that preceded the migration.
 * migration.pml models this. */
#include "sched/multi_thread/migration.h"

#include "context/hosted/stack_extent.h"
#include "context/migration_disable.h"
#include "os/memory_checkers.h"
#include "sched/multi_thread/virtual_thread.h"

typedef struct {
    const weft_thread_local_map *map;
    bool has_match;
} address_scan;

/* Other threads may be writing to buffers on this stack; those bytes do not matter here. */
WEFT_NO_SANITIZE static void scan_range(void *from, void *to, void *arg)
{
    address_scan *scan = arg;
    for (unsigned i = 0; i < scan->map->count && !scan->has_match; i++) {
        uintptr_t first = scan->map->ranges[i].first;
        uintptr_t span = scan->map->ranges[i].last - first;
        const weft_any_word *word = from;
        while (word + 1 <= (weft_any_word *)to &&
               (*word - first > span || *word == scan->map->sanitizer_address))
            word++;
        scan->has_match = word + 1 <= (weft_any_word *)to;
    }
}

/* For a started fiber that cannot run meanwhile. */
static bool can_change_thread(const weft_fiber *fiber)
{
    if (weft_load(&fiber->execution.on_cpu, ACQUIRE))
        return false;
    if (weft_is_virtual_thread(fiber))
        return fiber->execution.migration_disable_count < WEFT_MIGRATION_DISABLE_COUNT_MAX;
    if (fiber->execution.migration_disable_count ||
        !weft_is_suspended_on_own_stack(&fiber->execution))
        return false;
    address_scan scan = {&weft_fiber_get_worker(fiber)->system_thread.thread_locals, false};
    weft_checker_suppress_errors();
    weft_visit_suspended_stack_roots(&fiber->execution, scan_range, &scan);
    weft_checker_restore_errors(&scan, sizeof scan);
    return !scan.has_match;
}

bool weft_can_migrate_now(weft_fiber *fiber)
{
    WEFT_ASSERT(fiber->is_migratable);
    if (!can_change_thread(fiber) || !weft_spin_trylock(&fiber->lock))
        return false;
    weft_spin_unlock(&fiber->lock);
    return true;
}

/* A join clears `join_target` before it wakes the joiner. The worker is loaded last, because the
 * fiber may have migrated and parked again. The lock keeps it from exiting between the loads. */
static bool is_parked_on_worker(const weft_fiber *fiber, const weft_worker *worker)
{
    weft_assert_locked(&fiber->lock);
    weft_fiber_state state = weft_get_state(fiber);
    return (weft_is_waiting_state(state) ||
            (state == WEFT_FIBER_ACTIVE && weft_load(&fiber->join_target, ACQUIRE))) &&
           weft_fiber_get_worker(fiber) == worker;
}

bool weft_try_lock_parked_fiber(const weft_worker *worker, weft_fiber *fiber)
{
    if (&fiber->execution == worker->head.thread.running || !weft_spin_trylock(&fiber->lock))
        return false;
    if (is_parked_on_worker(fiber, worker))
        return true;
    weft_spin_unlock(&fiber->lock);
    return false;
}

typedef struct {
    weft_worker *worker;
    bool has_bound_fiber;
} bound_fiber_search;

/* Other workers are running, so a migratable fiber can be scanned only while it is parked or in the
 * steal queue. One that is elsewhere counts as bound. */
static bool is_free_to_move(weft_worker *worker, weft_fiber *fiber)
{
    weft_assert_locked(&fiber->lock);
    if (!fiber->is_migratable || is_parked_on_worker(fiber, worker))
        return can_change_thread(fiber);
    weft_steal_queue *queue = weft_get_steal_queue(worker, weft_get_level(fiber));
    weft_steal_queue_lock(queue);
    bool is_free = weft_steal_queue_contains(queue, fiber) ? can_change_thread(fiber)
                                                           : weft_fiber_get_worker(fiber) != worker;
    weft_steal_queue_unlock(queue);
    return is_free;
}

static void check_fiber_binding(weft_fiber *fiber, void *arg)
{
    bound_fiber_search *search = arg;
    weft_spin_lock(&fiber->lock);
    if (!search->has_bound_fiber && weft_is_started_state(weft_get_state(fiber)) &&
        weft_fiber_get_worker(fiber) == search->worker)
        search->has_bound_fiber = !is_free_to_move(search->worker, fiber);
    weft_spin_unlock(&fiber->lock);
}

bool weft_can_drive_first_worker(weft_sched *sched, bool is_new_thread)
{
    bound_fiber_search search = {.worker = &sched->workers[0]};
    unsigned last_thread_id = weft_load(&search.worker->system_thread.id, RELAXED);
    if (last_thread_id && (is_new_thread || last_thread_id != weft_os_get_thread_id()))
        weft_for_each_fiber(sched, check_fiber_binding, &search);
    return !search.has_bound_fiber;
}
