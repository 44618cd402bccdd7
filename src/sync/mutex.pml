/* mutex.c and <weft/detail/sync.h>: each task locks the mutex once. Critical sections must not
 * overlap, each must see the previous one's writes, and no task may stay parked. */
#define THREADS 3
#define LOCATIONS 4
#define STORES 24
#include "../base/memory.pml"

#define STATE 0
#define LOCK 1
#define WAITERS 2 /* one bit for each task */
#define DATA 3
#define UNLOCKED 0
#define CONTENDED 1
#define SELF (2 * (_pid + 1))

/* The state that weft_unpark publishes. wait.pml models its ordering. */
bool is_woken[THREADS], is_handoff[THREADS];
byte waker_view[THREADS * LOCATIONS];

active [THREADS] proctype task() {
    byte old, waiters, first; bool done;
    cas(STATE, UNLOCKED, SELF, NEEDS(1, ACQUIRE), done);
    do /* lock_or_park */
    :: done -> break
    :: else ->
        lock(LOCK, NEEDS(2, ACQUIRE));
        read(WAITERS, waiters);
        update(STATE, old, old | (old == UNLOCKED) * SELF | (old || waiters), NEEDS(3, ACQUIRE));
        done = old == UNLOCKED;
        if :: !done -> write(WAITERS, waiters | 1 << _pid) :: else fi;
        unlock(LOCK, NEEDS(4, RELEASE));
        if
        :: !done ->
            d_step {
                is_woken[_pid];
                is_woken[_pid] = false;
                done = is_handoff[_pid];
                for (each : 0 .. LOCATIONS - 1) {
                    VIEW(each) = LATER(VIEW(each), waker_view[_pid * LOCATIONS + each])
                };
                skip
            }
        :: else
        fi
    od;
    skip; /* Spin cannot jump into a d_step */

    read(DATA, old);
    write(DATA, old + 1);

    cas(STATE, SELF, UNLOCKED, NEEDS(5, RELEASE), done);
    do /* weft_detail_mutex_unlock */
    :: done -> break
    :: else ->
        lock(LOCK, NEEDS(2, ACQUIRE));
        read(WAITERS, waiters);
        if
        :: waiters ->
            first = (waiters & 1 -> 0 : (waiters & 2 -> 1 : 2));
            write(WAITERS, waiters & ~(1 << first));
            if
            :: store(STATE, UNLOCKED, NEEDS(6, RELEASE))
            :: is_handoff[first] = true; store(STATE, 2 * (first + 1) | CONTENDED, RELAXED)
            fi;
            unlock(LOCK, NEEDS(4, RELEASE));
            d_step {
                for (each : 0 .. LOCATIONS - 1) { waker_view[first * LOCATIONS + each] = VIEW(each) };
                is_woken[first] = true
            };
            done = true
        :: else ->
            store(STATE, SELF, RELAXED);
            unlock(LOCK, NEEDS(4, RELEASE));
            cas(STATE, SELF, UNLOCKED, NEEDS(7, RELEASE), done)
        fi
    od
}
