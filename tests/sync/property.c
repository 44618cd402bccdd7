/* Random programs of sends, receives, selects, closes, cancels and deadlines, run by fibers and
 * non-worker threads. In every execution, each item whose send returned 0 must be received or left
 * in its buffer exactly once, no other item may appear, and each receiver must see each sender in
 * order.
 *
 * A seed fixes the programs, though not their interleaving. WEFT_TEST_SEED sets the first one, and
 * WEFT_TEST_SEEDS how many run. */
#include "harness.h"

enum {
    CHANNEL_COUNT = 4,
    FIBER_COUNT = 10,
    TASK_COUNT = FIBER_COUNT + 2,
    STEP_COUNT = 150,
    MAX_CASES = 3
};

/* A channel's item is the first 4, 8 or 16 bytes of this. */
typedef struct {
    unsigned char sender, chan;
    unsigned short sequence;
    char padding[12];
} message;

typedef struct {
    unsigned char id;
    uint32_t seed;
    unsigned short next_sequence;
    int min_sequence[CHANNEL_COUNT][TASK_COUNT];
    weft_fiber *fiber;
} task_state;

static struct {
    weft_chan *chans[CHANNEL_COUNT];
    task_state tasks[TASK_COUNT];
    weft_event all_spawned;
    weft_waitgroup timed_tasks;
    int sent[TASK_COUNT][STEP_COUNT * MAX_CASES], received[TASK_COUNT][STEP_COUNT * MAX_CASES];
} shared;

static long transfer_count, interruption_count;

static uint32_t get_random_below(task_state *self, uint32_t limit)
{
    return (next_random(&self->seed) >> 8) % limit;
}

static void record_received(task_state *self, unsigned chan, const message *received_message)
{
    CHECK(received_message->chan == chan && received_message->sender < TASK_COUNT &&
          received_message->sequence < STEP_COUNT * MAX_CASES);
    CHECK(received_message->sequence + 1 > self->min_sequence[chan][received_message->sender]);
    self->min_sequence[chan][received_message->sender] = received_message->sequence + 1;
    ADD(shared.received[received_message->sender][received_message->sequence], 1);
    ADD(transfer_count, 1);
}

static void run_channel_operation(task_state *self)
{
    message messages[MAX_CASES];
    weft_case cases[MAX_CASES];
    unsigned chans[MAX_CASES] = {};
    bool is_send[MAX_CASES];
    unsigned count = get_random_below(self, 2) ? 1 : 1 + get_random_below(self, MAX_CASES);
    for (unsigned i = 0; i < count; i++) {
        chans[i] = get_random_below(self, CHANNEL_COUNT);
        is_send[i] = get_random_below(self, 2);
        messages[i] = (message){is_send[i] ? self->id : TASK_COUNT,
                                (unsigned char)chans[i],
                                self->next_sequence++,
                                {0}};
        weft_chan *chan = shared.chans[chans[i]];
        cases[i] =
            is_send[i] ? weft_case_send(chan, &messages[i]) : weft_case_recv(chan, &messages[i]);
    }

    bool may_block = get_random_below(self, 5);
    weft_chan *first = shared.chans[chans[0]];
    int index = 0;
    int status;
    if (count > 1) {
        index = may_block ? weft_select(cases, count) : weft_try_select(cases, count);
        status = index < 0 ? index : cases[index].status;
    } else if (is_send[0]) {
        status = may_block ? weft_chan_send(first, messages) : weft_chan_try_send(first, messages);
    } else {
        status = may_block ? weft_chan_recv(first, messages) : weft_chan_try_recv(first, messages);
    }

    CHECK(status == 0 || status == -EPIPE ||
          (may_block ? status == -ECANCELED || status == -ETIMEDOUT : status == -EAGAIN));
    ADD(interruption_count, status == -ECANCELED || status == -ETIMEDOUT);
    for (unsigned i = 0; i < count; i++) {
        bool was_chosen = status == 0 && (int)i == index;
        if (was_chosen && is_send[i])
            shared.sent[self->id][messages[i].sequence]++;
        else if (was_chosen)
            record_received(self, chans[i], &messages[i]);
        else if (!is_send[i])
            CHECK_EQ(messages[i].sender, TASK_COUNT);
    }
}

static void *cancel_scope(void *scope)
{
    weft_yield();
    weft_scope_cancel(scope);
    return nullptr;
}

/* Tasks with an even id have no deadline, so only a peer or the final close can wake them. */
static void run_step(task_state *self)
{
    uint32_t choice = get_random_below(self, 1000);
    if (choice < 1) {
        weft_chan_close(shared.chans[get_random_below(self, CHANNEL_COUNT)]);
    } else if (choice < 3) {
        weft_cancel(shared.tasks[get_random_below(self, FIBER_COUNT)].fiber);
    } else if (choice < 50) {
        weft_yield();
    } else if (choice < 200 && weft_self()) {
        weft_scope scope;
        weft_scope_open(&scope, WEFT_NEVER);
        CHECK_OK(weft_scope_spawn(&scope, cancel_scope, &scope));
        run_channel_operation(self);
        weft_scope_close(&scope);
    } else if (self->id % 2) {
        WEFT_WITH_TIMEOUT (get_random_below(self, 100) * WEFT_US, nullptr)
            run_channel_operation(self);
    } else {
        run_channel_operation(self);
    }
}

static void *run_task(void *arg)
{
    task_state *self = arg;
    weft_scope shielded_scope;
    weft_scope_open_shielded(&shielded_scope, WEFT_NEVER);
    CHECK_OK(weft_event_wait(&shared.all_spawned));
    weft_scope_close(&shielded_scope);
    for (int step = 0; step < STEP_COUNT; step++)
        run_step(self);
    if (self->id % 2)
        weft_waitgroup_done(&shared.timed_tasks);
    return nullptr;
}

static void check_conservation(void)
{
    task_state draining_task = {0};
    for (unsigned chan_index = 0; chan_index < CHANNEL_COUNT; chan_index++) {
        for (message remaining; weft_chan_recv(shared.chans[chan_index], &remaining) == 0;)
            record_received(&draining_task, chan_index, &remaining);
        weft_chan_free(shared.chans[chan_index]);
    }
    for (int task_index = 0; task_index < TASK_COUNT; task_index++) {
        for (int sequence = 0; sequence < STEP_COUNT * MAX_CASES; sequence++)
            CHECK_EQ(shared.received[task_index][sequence], shared.sent[task_index][sequence]);
    }
}

static void run_program(uint32_t seed)
{
    memset(&shared, 0, sizeof shared);
    task_state setup = {.seed = seed * 2654435761U | 1};
    for (int chan_index = 0; chan_index < CHANNEL_COUNT; chan_index++) {
        size_t size = 4U << get_random_below(&setup, 3);
        CHECK_OK(weft_chan_new(&shared.chans[chan_index], size,
                               chan_index < 2 ? 0 : get_random_below(&setup, 5)));
    }
    uintptr_t threads[TASK_COUNT - FIBER_COUNT];
    weft_waitgroup_add(&shared.timed_tasks, TASK_COUNT / 2);
    for (int task_index = 0; task_index < TASK_COUNT; task_index++) {
        task_state *task = &shared.tasks[task_index];
        *task = (task_state){.id = (unsigned char)task_index,
                             .seed = next_random(&setup.seed) * 31 | 1};
        if (task_index < FIBER_COUNT)
            task->fiber = spawn(run_task, task);
        else
            threads[task_index - FIBER_COUNT] = start_thread(run_task, task);
    }
    weft_event_set(&shared.all_spawned);
    CHECK_OK(weft_waitgroup_wait(&shared.timed_tasks));
    for (int chan_index = 0; chan_index < CHANNEL_COUNT; chan_index++)
        weft_chan_close(shared.chans[chan_index]);

    /* Handles stay valid until no task can cancel through one. */
    for (int task_index = 0; task_index < FIBER_COUNT; task_index++)
        CHECK_OK(weft_wait(shared.tasks[task_index].fiber, nullptr));
    for (int task_index = FIBER_COUNT; task_index < TASK_COUNT; task_index++)
        join_thread(threads[task_index - FIBER_COUNT]);
    for (int task_index = 0; task_index < FIBER_COUNT; task_index++)
        join(shared.tasks[task_index].fiber);
    check_conservation();
}

static long get_env_number(const char *name, long default_value)
{
    const char *text = getenv(name);
    return text ? strtol(text, nullptr, 10) : default_value;
}

PARALLEL_TEST(random_programs_conserve_items_and_order)
{
    long first = get_env_number("WEFT_TEST_SEED", 1);
    long seed_count = get_env_number("WEFT_TEST_SEEDS", is_instrumented() ? 15 : 100);
    transfer_count = interruption_count = 0;
    for (long seed = first; seed < first + seed_count; seed++) {
        printf("seed %ld\n", seed);
        fflush(stdout);
        run_program((uint32_t)seed);
    }
    CHECK(transfer_count > seed_count && interruption_count > seed_count);
}
