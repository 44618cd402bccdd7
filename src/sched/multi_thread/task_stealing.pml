/* task_stealing.h: a worker spawns two tasks and joins them, while a searcher steals them or parks.
 * Each task must run exactly once, the searcher must not touch one whose join has returned, and it
 * must be woken if it has parked while one is pending.
 *
 * The tasks are 1 and 2, so a task's `older` is the number before it, and 0 is null. */
#define THREADS 2
#define LOCATIONS 6
#define STORES 14
#include "../../base/memory.pml"

#define LOCK 0
#define TASK(number) (number)
#define NEWEST_TASK 3
#define TASK_BIAS 4
#define COUNTS 5
#define BIASED 0 /* an earlier task has left the owner with the bias */
#define UNBIASED 1
#define REVOKING 2
#define PENDING 1
#define PROMOTED 2
#define IDLE 1

byte run_counts[3];
bool is_joined[3];
bool is_parked, is_notified;

/* weft_detail_set_newest_task */
inline set_newest_task(number) {
    store(NEWEST_TASK, number, NEEDS(1, RELEASE));
    load(TASK_BIAS, value, RELAXED);
    d_step { is_fast = value == BIASED; value = 0 } /* clearing a dead variable merges states */
}

inline lock_task_list() {
    store(TASK_BIAS, UNBIASED, NEEDS(2, RELEASE));
    lock(LOCK, ACQUIRE)
}

inline unlock_task_list() {
    if
    :: LATEST(NEWEST_TASK) && LATEST(TASK(LATEST(NEWEST_TASK))) == PENDING ->
        store(TASK_BIAS, BIASED, RELAXED);
        unlock(LOCK, RELEASE);
        load(COUNTS, value, RELAXED); /* weft_announce_work */
        d_step { is_notified = is_notified || value == IDLE; value = 0 }
    :: else -> unlock(LOCK, RELEASE)
    fi
}

inline spawn_task(number) {
    write(TASK(number), PENDING);
    set_newest_task(number);
    if
    :: !is_fast -> lock_task_list(); unlock_task_list()
    :: else
    fi
}

inline join_task(number) {
    load(TASK(number), status, RELAXED);
    if
    :: status == PENDING -> set_newest_task(number - 1)
    :: else -> is_fast = false
    fi;
    if
    :: !is_fast -> /* remove_task */
        lock_task_list();
        store(NEWEST_TASK, number - 1, RELAXED);
        unlock_task_list();
        load(TASK(number), status, RELAXED)
    :: else
    fi;
    d_step {
        run_counts[number] = run_counts[number] + (status == PENDING);
        assert(run_counts[number] == 1);
        is_joined[number] = true; status = 0; is_fast = false
    }
}

/* The caller holds the lock. The owner's acknowledgement makes the barrier unnecessary. */
inline revoke_bias() {
    load(TASK_BIAS, value, NEEDS(3, ACQUIRE));
    if
    :: value != UNBIASED ->
        cas(TASK_BIAS, BIASED, REVOKING, RELAXED, succeeded);
        load(TASK_BIAS, value, NEEDS(3, ACQUIRE));
        if
        :: value != UNBIASED -> force_fence(0, NEEDS(4, FULL)); store(TASK_BIAS, UNBIASED, RELAXED)
        :: else
        fi
    :: else
    fi
}

/* weft_index_tasks: sets `found` to the oldest pending task. */
inline find_stealable_task() {
    found = 0;
    load(NEWEST_TASK, task, NEEDS(5, ACQUIRE));
    do
    :: task ->
        read(TASK(task), value);
        d_step { assert(!is_joined[task]); found = (value == PENDING -> task : found); task--; value = 0 }
    :: else -> break
    od
}

/* weft_steal_task */
inline steal_task() {
    lock(LOCK, ACQUIRE);
    revoke_bias();
    find_stealable_task();
    if
    :: found ->
        store(TASK(found), PROMOTED, RELAXED);
        d_step { assert(!is_joined[found]); run_counts[found]++ }
    :: found = 0 /* there is none, or it has not been pending for long enough */
    fi;
    unlock(LOCK, RELEASE)
}

/* Between its calls, the owner may compute for any length of time. */
#define ASSERT_SEARCHER_IS_AWAKE assert(!is_parked || is_notified)

active proctype owner() {
    byte value, status; bool is_fast;
    spawn_task(1);
    ASSERT_SEARCHER_IS_AWAKE;
    spawn_task(2);
    ASSERT_SEARCHER_IS_AWAKE;
    join_task(2);
    ASSERT_SEARCHER_IS_AWAKE;
    join_task(1)
}

active proctype searcher() {
    byte value, task, found; bool succeeded;
    if
    :: steal_task()
    :: skip
    fi;
    if
    :: found -> steal_task()
    :: else -> /* stop_searching_and_park */
        update(COUNTS, found, IDLE, RELAXED);
        lock(LOCK, ACQUIRE); /* weft_has_stealable_task */
        if
        :: NEEDS(6, true) -> revoke_bias()
        :: else
        fi;
        find_stealable_task();
        unlock(LOCK, RELEASE);
        is_parked = !found
    fi
}
