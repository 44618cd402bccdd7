/* biased_lock.h: a worker takes the bias, uses its steal queue, parks a task and perhaps wakes it.
 * Meanwhile a thief uses that queue, and a canceller cancels the task. The queue must have one user
 * at a time, and the task must be claimed exactly once. */
#define THREADS 3
#define LOCATIONS 6
#define STORES 10
#include "../../base/memory.pml"

#define LOCK 0
#define BIAS_STATE 1
#define IN_SECTION 2
#define STEAL_QUEUE 3
#define STATE_WORD 4
#define CANCEL_STATE 5
#define UNBIASED 0
#define BIASED 1
#define REVOKING 2
#define WAKING 1
#define INTERRUPTIBLE 3

byte claim_count;

inline claim_task() {
    load(STATE_WORD, value, RELAXED);
    if
    :: value == INTERRUPTIBLE -> cas(STATE_WORD, INTERRUPTIBLE, WAKING, ACQUIRE, succeeded); claim_count = claim_count + succeeded
    :: else
    fi
}

inline begin_section() {
    store(IN_SECTION, 1, RELAXED);
    load(BIAS_STATE, value, RELAXED);
    succeeded = value == BIASED;
    if
    :: !succeeded -> store(IN_SECTION, 0, RELEASE)
    :: else
    fi
}

inline release_bias() {
    load(BIAS_STATE, value, RELAXED);
    if
    :: value != UNBIASED -> store(BIAS_STATE, UNBIASED, NEEDS(1, RELEASE))
    :: else
    fi
}

/* weft_lock_and_revoke_bias */
inline lock_and_revoke_bias() {
    lock(LOCK, ACQUIRE);
    load(BIAS_STATE, value, NEEDS(2, ACQUIRE));
    if
    :: value != UNBIASED ->
        cas(BIAS_STATE, BIASED, REVOKING, RELAXED, succeeded);
        load(BIAS_STATE, value, NEEDS(2, ACQUIRE));
        if
        :: value != UNBIASED ->
            force_fence(0, NEEDS(3, FULL));
            do
            ::  load(IN_SECTION, value, NEEDS(4, ACQUIRE));
                if :: !value -> break :: else fi
            od;
            store(BIAS_STATE, UNBIASED, NEEDS(5, RELEASE))
        :: else
        fi
    :: else
    fi
}

active proctype worker() {
    byte value; bool succeeded;
    lock(LOCK, ACQUIRE); /* try_take_bias */
    store(BIAS_STATE, BIASED, RELAXED);
    unlock(LOCK, RELEASE);
    fence(NEEDS(6, FULL));

    if
    ::  begin_section(); /* weft_steal_queue_enter */
        if
        :: succeeded -> write(STEAL_QUEUE, 1); store(IN_SECTION, 0, NEEDS(7, RELEASE))
        :: else -> release_bias(); lock(LOCK, ACQUIRE); write(STEAL_QUEUE, 1); unlock(LOCK, RELEASE)
        fi
    :: skip
    fi;

    store(STATE_WORD, INTERRUPTIBLE, RELEASE); /* weft_park_on_worker */
    load(BIAS_STATE, value, RELAXED);
    fence((value == BIASED -> 0 : NEEDS(8, FULL)));
    load(CANCEL_STATE, value, RELAXED);
    if
    :: value -> claim_task()
    :: else
    fi;

    if
    ::  begin_section(); /* weft_claim_waiter */
        if
        :: succeeded ->
            load(STATE_WORD, value, RELAXED);
            succeeded = value == INTERRUPTIBLE;
            load(CANCEL_STATE, value, RELAXED);
            succeeded = succeeded && !value;
            if
            :: succeeded -> store(STATE_WORD, WAKING, RELAXED); claim_count++
            :: else
            fi;
            store(IN_SECTION, 0, NEEDS(7, RELEASE))
        :: else
        fi;
        if
        :: !succeeded -> claim_task()
        :: else
        fi
    :: skip
    fi;

    if
    :: release_bias()
    :: skip
    fi;
    claim_count > 0;
    assert(claim_count == 1)
}

active proctype thief() {
    byte value; bool succeeded;
    if
    :: lock_and_revoke_bias(); write(STEAL_QUEUE, 2); unlock(LOCK, RELEASE)
    :: skip
    fi
}

/* notify_task */
active proctype canceller() {
    byte value; bool succeeded;
    store(CANCEL_STATE, 1, RELAXED);
    fence(NEEDS(9, FULL));
    load(BIAS_STATE, value, NEEDS(10, ACQUIRE)); /* weft_revoke_bias */
    if
    :: value != UNBIASED -> lock_and_revoke_bias(); unlock(LOCK, RELEASE)
    :: else
    fi;
    claim_task();
    assert(claim_count <= 1)
}
