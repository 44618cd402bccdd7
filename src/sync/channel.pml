/* channel.h and channel.c: a receiver on an unbuffered channel waits in the spin slot, and may stop
 * spinning and park. A second sender then reuses the slot. The item must be received exactly once,
 * with no data race. */
#define THREADS 3
#define LOCATIONS 5
#define STORES 14
#include "../base/memory.pml"

#define LOCK 0
#define SPIN_SLOT 1
#define INLINE_ITEM 2
#define QUEUE 3
#define PARKED_ITEM 4
#define EMPTY 0
#define RECEIVER 2
#define MATCHED 3

byte sent, received;
bool unparked;

/* spin_or_park. wait.pml models unparking, so its ordering is not checked here. */
active proctype receiver() {
    byte slot_state;
    lock(LOCK, NEEDS(1, ACQUIRE));
    store(SPIN_SLOT, RECEIVER, RELAXED);
    unlock(LOCK, NEEDS(2, RELEASE));
    load(SPIN_SLOT, slot_state, NEEDS(3, ACQUIRE));
    if
    :: slot_state == RECEIVER ->
        lock(LOCK, NEEDS(1, ACQUIRE));
        load(SPIN_SLOT, slot_state, NEEDS(3, ACQUIRE));
        if
        :: slot_state == RECEIVER -> store(SPIN_SLOT, EMPTY, RELAXED); write(QUEUE, 1)
        :: else
        fi;
        unlock(LOCK, NEEDS(2, RELEASE))
    :: else
    fi;
    if
    :: slot_state == MATCHED ->
        read(INLINE_ITEM, received);
        write(INLINE_ITEM, 0); /* marks the end of the read */
        store(SPIN_SLOT, EMPTY, NEEDS(4, RELEASE))
    :: else ->
end:    unparked;
        received = LATEST(PARKED_ITEM)
    fi;
    assert(received == 7 && sent == 1)
}

/* weft_chan_send_locked. A sender that arrives first waits, which is the symmetric case. */
active proctype sender() {
    byte slot_state, queued;
    newest[SPIN_SLOT] > 0;
    lock(LOCK, NEEDS(1, ACQUIRE));
    load(SPIN_SLOT, slot_state, ACQUIRE);
    read(QUEUE, queued);
    sent++;
    if
    :: slot_state == RECEIVER -> write(INLINE_ITEM, 7); store(SPIN_SLOT, MATCHED, NEEDS(5, RELEASE))
    :: slot_state != RECEIVER && queued -> write(QUEUE, 0); write(PARKED_ITEM, 7)
    :: else -> assert(false)
    fi;
    unlock(LOCK, NEEDS(2, RELEASE));
    unparked = queued
}

active proctype next_sender() {
    byte slot_state;
    sent;
    lock(LOCK, NEEDS(1, ACQUIRE));
    load(SPIN_SLOT, slot_state, NEEDS(6, ACQUIRE));
    if
    :: slot_state == EMPTY -> write(INLINE_ITEM, 8)
    :: else
    fi;
    unlock(LOCK, NEEDS(2, RELEASE))
}
