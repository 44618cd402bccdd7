/* parking.h: two senders, and a worker that parks on its futex. It must receive both messages. */
#define THREADS 3
#define LOCATIONS 4
#define STORES 10
#include "../../base/memory.pml"

#define REMOTE_QUEUE 0
#define WAKE_SEQUENCE 1
#define MESSAGE(sender) (2 + (sender))
#define PARKED 4 /* the low bits say whose messages have come */

bool in_futex;

/* weft_send_to_worker */
active [2] proctype sender() {
    byte old;
    write(MESSAGE(_pid), 1);
    update(REMOTE_QUEUE, old, (old & 3) | (1 << _pid), NEEDS(1, RELEASE));
    if
    :: old & PARKED -> update(WAKE_SEQUENCE, old, old + 1, NEEDS(2, RELEASE)); in_futex = false
    :: else
    fi
}

active proctype worker() {
    byte received_mask, word, sequence; bool succeeded;
    do
    :: received_mask == 3 -> break
    :: else ->
        cas(REMOTE_QUEUE, 0, PARKED, RELAXED, succeeded); /* weft_park_worker */
        if
        :: succeeded ->
            do /* wait_on_futex. The kernel compares with the latest value, and orders nothing. */
            ::  load(WAKE_SEQUENCE, sequence, NEEDS(3, ACQUIRE));
                load(REMOTE_QUEUE, word, RELAXED);
                if
                :: word == PARKED -> in_futex = LATEST(WAKE_SEQUENCE) == sequence; !in_futex
                :: else -> break
                fi
            od
        :: else
        fi;
        update(REMOTE_QUEUE, word, 0, NEEDS(4, ACQUIRE)); /* weft_remote_queue_drain */
        received_mask = received_mask | (word & 3);
        if :: word & 1 -> read(MESSAGE(0), sequence) :: else fi;
        if :: word & 2 -> read(MESSAGE(1), sequence) :: else fi
    od
}
