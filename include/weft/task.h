/* Tasks: fork-join work that costs little more than a call.
 *
 * A task is pending until it is joined, and the join then calls its function on the joiner's stack.
 * It becomes a fiber only if an idle worker takes it, or if its spawner blocks or yields. So tasks
 * may block, and may wait for one another. On a non-worker thread, a task always runs at its join.
 *
 * A task is covered by the scopes around its spawn, and once it is joined by those around the join,
 * which should not be a shielded one that was opened since. A task must not rely on which fiber
 * runs it, and so on fiber-local values, thread-locals or the mutexes that its spawner holds. */
#ifndef WEFT_TASK_H
#define WEFT_TASK_H

#include <weft/fiber.h>

WEFT_BEGIN_DECLS

/* A task's storage, usually in the spawner's frame. It must not move until the join, and can then
 * be reused. */
typedef struct {
    void *opaque[6];
} weft_task;

/* Creates a task that runs `fn(arg)`. It cannot fail, and `fn` must not be NULL. The caller must
 * join its tasks, in any order, before it leaves the scope, weft_try, coroutine or fiber in which
 * it spawned them; otherwise the program aborts. A throw unwinds unjoined tasks and cleanup
 * handlers in the reverse of their order. It discards the pending tasks, and cancels and waits for
 * those that have become fibers. */
WEFT_API void weft_task_spawn(weft_task *task, weft_fn fn, void *arg);

/* Runs the task or waits for it, and returns the result of its function. If that function throws,
 * the join throws the same error. If the caller is cancelled or its scope expires, the task's
 * blocking calls fail, and the join continues to wait. */
WEFT_API void *weft_task_join(weft_task *task);

WEFT_END_DECLS

#ifndef WEFT_NO_INLINE
#include <weft/detail/task.h>
#endif

#endif
