/* weft_send_request: a thread changes a fiber's level and asks its worker to requeue it, while
 * another notification arrives. The worker must handle the request, and then see the new level. */
#define THREADS 3
#define LOCATIONS 3
#define STORES 6
#include "../../base/memory.pml"

#define LEVEL 0
#define REQUESTS 1
#define IS_NOTIFIED 2

/* weft_fiber_set_priority */
active proctype requester() {
    byte old;
    update(LEVEL, old, 1, RELAXED);
    update(REQUESTS, old, 1, NEEDS(1, RELEASE));
    update(IS_NOTIFIED, old, 1, NEEDS(2, RELEASE))
}

active proctype notifier() {
    byte old;
    update(IS_NOTIFIED, old, 1, RELEASE)
}

/* handle_requests */
active proctype worker() {
    byte requests, level;
    do
    :: requests -> break
    :: !requests && LATEST(IS_NOTIFIED) ->
        update(IS_NOTIFIED, requests, 0, NEEDS(3, ACQUIRE));
        load(REQUESTS, requests, RELAXED)
    od;
    skip; /* Spin cannot jump into a d_step */
    update(REQUESTS, requests, 0, NEEDS(4, ACQUIRE));
    load(LEVEL, level, RELAXED);
    assert(level == 1)
}
