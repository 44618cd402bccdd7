/* stall_recovery.c: two senders add migratable fibers to a remote queue, which both the monitor and
 * the worker may empty. Each must be taken once, complete, even if the worker stays stalled.
 *
 * The orders on `has_migratable` keep the monitor's exchange of the word behind the sender's. They
 * are not marked, since memory.pml never reorders two read-modify-writes. */
#define THREADS 4
#define LOCATIONS 4
#define STORES 8
#include "../../base/memory.pml"

#define REMOTE_QUEUE 0 /* a bit for each sender's fiber */
#define HAS_MIGRATABLE 1
#define FIBER(sender) (2 + (sender))

byte taken_mask;

inline take_fibers(word, order) {
    update(REMOTE_QUEUE, word, 0, order);
    d_step { assert(!(taken_mask & word)); taken_mask = taken_mask | word }
    if :: word & 1 -> write(FIBER(0), 2) :: else fi;
    if :: word & 2 -> write(FIBER(1), 2) :: else fi
}

/* weft_send_to_worker */
active [2] proctype sender() {
    byte old;
    write(FIBER(_pid), 1);
    update(REMOTE_QUEUE, old, old | (1 << _pid), NEEDS(1, RELEASE));
    store(HAS_MIGRATABLE, 1, RELEASE)
}

/* move_remote_fibers_to_steal_queue, once in each period */
active proctype monitor() {
    byte word;
    do
    :: taken_mask == 3 -> break
    :: LATEST(HAS_MIGRATABLE) ->
        update(HAS_MIGRATABLE, word, 0, ACQUIRE);
        take_fibers(word, NEEDS(2, ACQUIRE))
    od
}

/* weft_remote_queue_drain */
active proctype worker() {
    byte word;
    if
    :: take_fibers(word, NEEDS(3, ACQUIRE))
    :: skip /* the stall continues */
    fi
}
