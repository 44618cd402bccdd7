/* The memory model of the Spin models: C11's relaxed, acquire and release accesses, and its full fence.
 *
 * Each location keeps every store in a buffer. A thread's view holds, for each location, the index of
 * the oldest store that it may still read, so a relaxed or acquire load can be stale. A release store
 * records its thread's view, and an acquire load merges that into its own. Stores are not reordered
 * before earlier loads.
 *
 * A model defines THREADS, LOCATIONS and STORES first, and wraps each order that it needs in
 * NEEDS(n, order). With -DWEAKEN=n that one becomes relaxed, and the model must then fail. */
#define RELAXED 0
#define ACQUIRE 1
#define RELEASE 2
#define ACQ_REL 3
#define FULL 4
#ifndef WEAKEN
#define WEAKEN 0
#endif
#define NEEDS(n, order) ((order) * (weakened_order != n))

byte weakened_order = WEAKEN;
byte stored_values[LOCATIONS * STORES];
byte released_views[LOCATIONS * STORES * LOCATIONS];
byte newest[LOCATIONS];
byte views[THREADS * LOCATIONS];
byte fence_view[LOCATIONS];
hidden byte each;

#define VIEW(location) views[_pid * LOCATIONS + (location)]
#define RELEASED_VIEW(location, index, other) released_views[((location) * STORES + (index)) * LOCATIONS + (other)]
#define LATEST(location) stored_values[(location) * STORES + newest[location]]
#define LATER(a, b) ((a) > (b) -> (a) : (b))

inline acquire_view(location, order) {
    for (each : 0 .. LOCATIONS - 1) {
        VIEW(each) = ((order) & ACQUIRE -> LATER(VIEW(each), RELEASED_VIEW(location, VIEW(location), each)) : VIEW(each))
    }
}

/* `is_read_modify_write` continues the release sequence: the store inherits its predecessor's view. */
inline append(location, value, order, is_read_modify_write) {
    assert(newest[location] + 1 < STORES);
    stored_values[(location) * STORES + newest[location] + 1] = value;
    newest[location]++;
    VIEW(location) = newest[location];
    for (each : 0 .. LOCATIONS - 1) {
        RELEASED_VIEW(location, newest[location], each) =
            LATER(((order) & RELEASE -> VIEW(each) : 0), (is_read_modify_write -> RELEASED_VIEW(location, newest[location] - 1, each) : 0))
    }
}

inline load(location, out, order) {
    atomic {
        do
        :: VIEW(location) < newest[location] -> VIEW(location)++
        :: break
        od;
        d_step { out = stored_values[(location) * STORES + VIEW(location)]; acquire_view(location, order); skip }
    }
}

inline store(location, value, order) {
    d_step { append(location, value, order, false); skip }
}

/* `value` may use `old`. */
inline update(location, old, value, order) {
    d_step { old = LATEST(location); VIEW(location) = newest[location]; acquire_view(location, order); append(location, value, order, true); skip }
}

inline cas(location, expected, value, order, succeeded) {
    d_step {
        succeeded = LATEST(location) == expected;
        VIEW(location) = newest[location];
        if
        :: succeeded -> acquire_view(location, order); append(location, value, order, true)
        :: else
        fi;
        skip
    }
}

inline fence_thread(thread, order) {
    for (each : 0 .. LOCATIONS - 1) {
        fence_view[each] = ((order) -> LATER(views[thread * LOCATIONS + each], fence_view[each]) : fence_view[each]);
        views[thread * LOCATIONS + each] = ((order) -> fence_view[each] : views[thread * LOCATIONS + each])
    }
}

inline fence(order) {
    d_step { fence_thread(_pid, order); skip }
}

/* A process-wide barrier: `thread` executes a fence at its current point, between two of the caller's. */
inline force_fence(thread, order) {
    d_step { fence_thread(_pid, order); fence_thread(thread, order); fence_thread(_pid, order); skip }
}

/* Non-atomic memory: an access that could miss the latest store is a data race. */
inline read(location, out) {
    d_step { assert(VIEW(location) == newest[location]); out = LATEST(location) }
}

inline write(location, value) {
    d_step { assert(VIEW(location) == newest[location]); append(location, value, RELAXED, false); skip }
}

/* base/spinlock.h. Spinning is modelled as blocking. */
inline lock(location, order) {
    d_step { LATEST(location) == 0 -> VIEW(location) = newest[location]; acquire_view(location, order); append(location, 1, RELAXED, true); skip }
}

inline unlock(location, order) {
    store(location, 0, order)
}
