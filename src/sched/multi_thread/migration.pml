/* migration.c: a worker trims the stack of a parked fiber, while another wakes the fiber and takes
 * it. The fiber must not run during the trim. */
#define THREADS 2
#define LOCATIONS 3
#define STORES 6
#include "../../base/memory.pml"

#define LOCK 0
#define STATE 1
#define STACK 2
#define WAITING 0
#define WAKING 1

/* weft_try_lock_parked_fiber */
active proctype trimmer() {
    byte state; bool is_locked;
    cas(LOCK, 0, 1, NEEDS(1, ACQUIRE), is_locked);
    if
    :: is_locked ->
        load(STATE, state, RELAXED);
        if :: state == WAITING -> write(STACK, 1) :: else fi;
        unlock(LOCK, NEEDS(2, RELEASE))
    :: else
    fi
}

/* weft_can_migrate_now. If it fails, the fiber runs on the trimmer's thread. */
active proctype waker() {
    bool has_claimed, is_locked;
    cas(STATE, WAITING, WAKING, ACQUIRE, has_claimed);
    cas(LOCK, 0, 1, NEEDS(3, ACQUIRE), is_locked);
    if
    :: is_locked -> unlock(LOCK, NEEDS(4, RELEASE)); write(STACK, 2)
    :: else
    fi
}
