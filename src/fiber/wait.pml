/* wait.h: a task parks while a canceller, and perhaps a waker, try to claim it. It must not stay
 * parked, exactly one may win, and the winner must see its operation. */
#define THREADS 3
#define LOCATIONS 4
#define STORES 4
#include "../base/memory.pml"

#define STATE_WORD 0
#define CANCEL_STATE 1
#define OPERATION 2
#define REMOTE_QUEUE 3
#define WAKING 1
#define INTERRUPTIBLE 3

byte claim_count;

/* weft_claim_from_state, and for the winner weft_enqueue_woken. */
inline claim_and_enqueue() {
    load(STATE_WORD, loaded, RELAXED);
    if
    :: loaded == INTERRUPTIBLE -> cas(STATE_WORD, INTERRUPTIBLE, WAKING, NEEDS(1, ACQUIRE), succeeded)
    :: else -> succeeded = false
    fi;
    if
    :: succeeded ->
        claim_count++;
        write(OPERATION, 2);
        update(REMOTE_QUEUE, loaded, 1, NEEDS(2, RELEASE))
    :: else
    fi
}

active proctype task() {
    byte loaded; bool succeeded;
    write(OPERATION, 1);
    store(STATE_WORD, INTERRUPTIBLE, NEEDS(3, RELEASE)); /* weft_prepare_wait */
    fence(NEEDS(4, FULL));                 /* weft_park_on_worker */
    load(CANCEL_STATE, loaded, RELAXED);
    if
    :: loaded -> claim_and_enqueue()
    :: else
    fi;
    LATEST(REMOTE_QUEUE) != 0;
    update(REMOTE_QUEUE, loaded, 0, NEEDS(5, ACQUIRE)); /* weft_remote_queue_drain */
    read(OPERATION, loaded);
    assert(loaded == 2 && claim_count == 1)
}

active proctype canceller() {
    byte loaded; bool succeeded;
    store(CANCEL_STATE, 1, RELAXED);
    fence(NEEDS(6, FULL));
    claim_and_enqueue()
}

active proctype waker() {
    byte loaded; bool succeeded;
    if
    :: claim_and_enqueue()
    :: skip
    fi
}
