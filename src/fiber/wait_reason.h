/* What a parked task is waiting for, as dumps and the debugger report it. A comment names the field
 * of the weft_op that identifies the subject. */
#ifndef WEFT_FIBER_WAIT_REASON_H
#define WEFT_FIBER_WAIT_REASON_H

#include "base/base.h"

typedef enum : unsigned char {
    WEFT_WAIT_SLEEP,
    WEFT_WAIT_SUSPEND,
    WEFT_WAIT_SCOPE_CLOSE,
    WEFT_WAIT_SELECT,
    WEFT_WAIT_BLOCKING_JOB,
    WEFT_WAIT_NAME_LOOKUP,
    WEFT_WAIT_IO_BATCH,

    /* `object` is a fiber. */
    WEFT_WAIT_JOIN,
    WEFT_WAIT_FIBER_EXIT,

    /* `object` is the channel or lock. */
    WEFT_WAIT_CHAN_SEND,
    WEFT_WAIT_CHAN_RECV,
    WEFT_WAIT_MUTEX,
    WEFT_WAIT_COND,
    WEFT_WAIT_RWLOCK,
    WEFT_WAIT_SEMAPHORE,
    WEFT_WAIT_EVENT,
    WEFT_WAIT_WAITGROUP,
    WEFT_WAIT_BARRIER,
    WEFT_WAIT_ONCE,
    WEFT_WAIT_PTHREAD_MUTEX,
    WEFT_WAIT_STREAM,
    WEFT_WAIT_FUTEX,

    /* `fd` */
    WEFT_WAIT_FD_READ,
    WEFT_WAIT_FD_WRITE,
    WEFT_WAIT_FD_CLOSE,

    WEFT_WAIT_REASON_COUNT,
} weft_wait_reason;

/* Call it before weft_prepare_wait. Firmware has no dumps, and keeps no reason. */
#define weft_set_wait_reason(op, reason) WEFT_HOSTED_ONLY((op)->wait_reason = (reason))

#endif
