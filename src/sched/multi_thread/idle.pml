/* idle.h: one worker queues a fiber while the only searcher stops searching. The searcher must find
 * the fiber or be woken, and must see its fields. */
#define THREADS 2
#define LOCATIONS 3
#define STORES 8
#include "../../base/memory.pml"

#define QUEUE_LOCK 0
#define STEAL_QUEUE 1
#define COUNTS 2
#define SEARCHING 0
#define IDLE 1

bool is_notified;

/* launch_fiber */
active proctype spawner() {
    byte counts;
    lock(QUEUE_LOCK, NEEDS(1, ACQUIRE));
    write(STEAL_QUEUE, 1);
    unlock(QUEUE_LOCK, NEEDS(2, RELEASE));
    load(COUNTS, counts, RELAXED); /* weft_is_searcher_needed */
    is_notified = counts == IDLE
}

/* stop_searching_and_park */
active proctype searcher() {
    byte found;
    update(COUNTS, found, IDLE, RELAXED);
    lock(QUEUE_LOCK, NEEDS(3, ACQUIRE)); /* weft_have_others_stealable_work */
    read(STEAL_QUEUE, found);
    unlock(QUEUE_LOCK, NEEDS(4, RELEASE));
    found || is_notified
}
