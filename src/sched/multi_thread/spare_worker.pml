/* spare_worker.h: the monitor dismisses a spare worker and then recalls it, while the worker tries
 * to retire. It must either retire, or learn that it is in service, as the monitor counts it. */
#define THREADS 2
#define LOCATIONS 2
#define STORES 6
#include "../../base/memory.pml"

#define STATUS 0
#define IS_NOTIFIED 1
#define IN_SERVICE 0
#define DISMISSED 1
#define RETIRED 2

bool was_recalled, has_monitor_finished;

/* dismiss_workers and recall_dismissed_worker */
active proctype monitor() {
    byte old;
    store(STATUS, DISMISSED, RELAXED);
    update(IS_NOTIFIED, old, 1, NEEDS(1, RELEASE));
    cas(STATUS, DISMISSED, IN_SERVICE, RELAXED, was_recalled);
    if
    :: was_recalled -> update(IS_NOTIFIED, old, 1, NEEDS(1, RELEASE))
    :: else
    fi;
    has_monitor_finished = true
}

active proctype worker() {
    byte status; bool has_retired;
    do
    :: LATEST(IS_NOTIFIED) && !has_retired -> /* handle_requests */
        update(IS_NOTIFIED, status, 0, NEEDS(2, ACQUIRE));
        load(STATUS, status, RELAXED)
    :: status == DISMISSED && !has_retired -> /* try_retire */
        cas(STATUS, DISMISSED, RETIRED, RELAXED, has_retired)
    :: has_monitor_finished && (has_retired || !LATEST(IS_NOTIFIED)) -> break
    od;
    assert(has_retired != was_recalled && (has_retired || status == IN_SERVICE))
}
