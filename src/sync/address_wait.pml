/* address_wait.h: a fiber enqueues itself while the owner releases the object. The fiber must
 * acquire the object, or be woken. The owner's fence stands for the order between its atomic
 * read-modify-write and its sequentially consistent load. */
#define THREADS 2
#define LOCATIONS 4
#define STORES 6
#include "../base/memory.pml"

#define IS_RELEASED 0
#define WAITER_COUNT 1
#define BUCKET_LOCK 2
#define IS_QUEUED 3

/* wait_in_bucket */
active proctype waiter() {
    byte has_acquired;
    lock(BUCKET_LOCK, NEEDS(1, ACQUIRE));
    write(IS_QUEUED, 1);
    store(WAITER_COUNT, 1, RELAXED);
    fence(NEEDS(2, FULL));
    load(IS_RELEASED, has_acquired, RELAXED);
    if
    :: has_acquired -> write(IS_QUEUED, 0); store(WAITER_COUNT, 0, RELAXED)
    :: else
    fi;
    unlock(BUCKET_LOCK, NEEDS(3, RELEASE));
    LATEST(IS_QUEUED) == 0
}

/* weft_may_have_waiters and weft_detail_wake_address */
active proctype owner() {
    byte waiter_count, is_queued;
    store(IS_RELEASED, 1, RELAXED);
    fence(NEEDS(4, FULL));
    load(WAITER_COUNT, waiter_count, RELAXED);
    if
    :: waiter_count ->
        lock(BUCKET_LOCK, NEEDS(1, ACQUIRE));
        read(IS_QUEUED, is_queued);
        if
        :: is_queued -> write(IS_QUEUED, 0); store(WAITER_COUNT, 0, RELAXED)
        :: else
        fi;
        unlock(BUCKET_LOCK, NEEDS(3, RELEASE))
    :: else
    fi
}
