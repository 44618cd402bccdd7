/* Channels, select and locks. */
#include "calls.h"

static weft_chan *new_chan(size_t item_size, size_t capacity)
{
    weft_chan *chan;
    REQUIRE(weft_chan_new(&chan, item_size, capacity) == 0);
    return chan;
}

PROBE(chan_lifecycle, "chan_new chan_close chan_free", ANY_CALLER)
{
    EACH_ROUND {
        weft_chan *chan = new_chan(8, 16);
        weft_chan_close(chan);
        weft_chan_free(chan);
    }
}

static void send_and_receive_items(long round_count, size_t size)
{
    weft_chan *chan = new_chan(size, 4);
    alignas(64) char item[4096] = {1};
    EACH_ROUND
        REQUIRE(weft_chan_send(chan, item) == 0 && weft_chan_recv(chan, item) == 0 && *item);
    weft_chan_free(chan);
}

#define ITEM_PROBE(size)                                               \
    PROBE(chan_##size, "chan_send chan_recv: " #size " B", ANY_CALLER) \
    {                                                                  \
        send_and_receive_items(round_count, size);                     \
    }

ITEM_PROBE(8)
ITEM_PROBE(64)
ITEM_PROBE(512)
ITEM_PROBE(4096)

PROBE(chan_try, "chan_try_send chan_try_recv", ANY_CALLER)
{
    weft_chan *chan = new_chan(sizeof(long), 4);
    EACH_ROUND
        REQUIRE(weft_chan_try_send(chan, &round) == 0 && weft_chan_try_recv(chan, &round) == 0);
    weft_chan_free(chan);
}

static void select_each_round(long round_count, int (*select_fn)(weft_case *, size_t))
{
    weft_chan *chan = new_chan(sizeof(long), 1);
    EACH_ROUND {
        weft_case cases[] = {weft_case_send(chan, &round), weft_case_recv(chan, nullptr),
                             weft_case_done(nullptr)};
        REQUIRE(select_fn(cases, 3) == round % 2);
    }
    weft_chan_free(chan);
}

PROBE(select, "case_send case_recv case_done select", ANY_CALLER)
{
    select_each_round(round_count, weft_select);
}

PROBE(try_select, "case_send case_recv case_done try_select", ANY_CALLER)
{
    select_each_round(round_count, weft_try_select);
}

PROBE(mutex, "mutex_lock mutex_trylock mutex_unlock", ANY_CALLER)
{
    weft_mutex mutex = {0};
    EACH_ROUND {
        weft_mutex_lock(&mutex);
        REQUIRE(!weft_mutex_trylock(&mutex));
        weft_mutex_unlock(&mutex);
    }
}

typedef struct {
    weft_mutex mutex;
    weft_cond turn_changed;
    weft_barrier barrier;
    long turn_count, round_count;
} shared_state;

static void alternate_turns(shared_state *state, long parity)
{
    weft_mutex_lock(&state->mutex);
    for (long round = 0; round < state->round_count; round++) {
        while (state->turn_count % 2 != parity)
            REQUIRE(weft_cond_wait(&state->turn_changed, &state->mutex) == 0);
        state->turn_count++;
        (parity ? weft_cond_signal : weft_cond_broadcast)(&state->turn_changed);
    }
    weft_mutex_unlock(&state->mutex);
}

static void *run_odd_turns(void *state)
{
    alternate_turns(state, 1);
    return nullptr;
}

PROBE(cond, "cond_wait cond_signal cond_broadcast: round trip", ANY_CALLER)
{
    shared_state state = {.round_count = round_count};
    weft_fiber *partner = spawn_partner(run_odd_turns, &state);
    alternate_turns(&state, 0);
    join_partner(partner);
}

static void *wait_at_barrier(void *arg)
{
    shared_state *state = arg;
    for (long round = 0; round < state->round_count; round++)
        REQUIRE(weft_barrier_wait(&state->barrier, 2) >= 0);
    return nullptr;
}

PROBE(barrier, "barrier_wait: two parties", ANY_CALLER)
{
    shared_state state = {.round_count = round_count};
    weft_fiber *partner = spawn_partner(wait_at_barrier, &state);
    wait_at_barrier(&state);
    join_partner(partner);
}

PROBE(read_lock, "rwlock_read_lock rwlock_read_unlock", ANY_CALLER)
{
    weft_rwlock lock = {0};
    EACH_ROUND {
        REQUIRE(weft_rwlock_read_lock(&lock) == 0);
        weft_rwlock_read_unlock(&lock);
    }
}

PROBE(write_lock, "rwlock_write_lock rwlock_write_unlock", ANY_CALLER)
{
    weft_rwlock lock = {0};
    EACH_ROUND {
        REQUIRE(weft_rwlock_write_lock(&lock) == 0);
        weft_rwlock_write_unlock(&lock);
    }
}

PROBE(try_lock, "rwlock_try_write_lock rwlock_try_read_lock rwlock_write_unlock", ANY_CALLER)
{
    weft_rwlock lock = {0};
    EACH_ROUND {
        REQUIRE(weft_rwlock_try_write_lock(&lock) && !weft_rwlock_try_read_lock(&lock));
        weft_rwlock_write_unlock(&lock);
    }
}

PROBE(sem, "sem_init sem_wait sem_try_wait sem_post", ANY_CALLER)
{
    EACH_ROUND {
        weft_sem sem;
        weft_sem_init(&sem, 1);
        REQUIRE(weft_sem_wait(&sem) == 0 && !weft_sem_try_wait(&sem) && weft_sem_post(&sem) == 0);
    }
}

PROBE(event, "event_set event_wait event_reset", ANY_CALLER)
{
    weft_event event = {0};
    EACH_ROUND {
        weft_event_set(&event);
        REQUIRE(weft_event_wait(&event) == 0);
        weft_event_reset(&event);
    }
}

PROBE(event_is_set, "event_is_set: one event for all callers", ANY_CALLER)
{
    static weft_event event;
    EACH_ROUND
        REQUIRE(!weft_event_is_set(&event));
}

PROBE(waitgroup, "waitgroup_add waitgroup_done waitgroup_wait", ANY_CALLER)
{
    weft_waitgroup group = {0};
    EACH_ROUND {
        weft_waitgroup_add(&group, 1);
        weft_waitgroup_done(&group);
        REQUIRE(weft_waitgroup_wait(&group) == 0);
    }
}

static void count_call(void *count)
{
    ++*(long *)count;
}

PROBE(once, "once_call: one once for all callers", ANY_CALLER)
{
    static weft_once once;
    static long call_count;
    EACH_ROUND
        REQUIRE(weft_once_call(&once, count_call, &call_count) == 0);
    REQUIRE(call_count == 1);
}
