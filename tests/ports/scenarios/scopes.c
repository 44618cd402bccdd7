#include "scenario.h"

enum { FIRST, SECOND, THIRD, GRANDCHILD, JOINED, SHIELDED, CLOSE, SLOT_COUNT };

static int statuses[SLOT_COUNT];
static bool is_printing_enabled;

static void record_status(intptr_t slot, int status)
{
    statuses[slot] = status;
    if (is_printing_enabled)
        board_printf(" %d-%s", (int)slot, get_status_name(status));
}

static void *wait_forever(void *slot)
{
    record_status((intptr_t)slot, weft_sleep(WEFT_NEVER));
    return nullptr;
}

static void *clean_up_in_shielded_scope(void *slot)
{
    wait_forever(slot);
    weft_scope shield;
    weft_scope_open_shielded(&shield, WEFT_NEVER);
    record_status(SHIELDED, weft_sleep(0));
    REQUIRE(weft_scope_close(&shield) == 0);
    return nullptr;
}

static void *spawn_children(void *slot)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    REQUIRE(weft_scope_spawn(&scope, wait_forever, (void *)GRANDCHILD) == 0);
    REQUIRE(weft_join(spawn_fiber(wait_forever, (void *)JOINED), nullptr) < 0);
    record_status((intptr_t)slot, weft_scope_close(&scope));
    return nullptr;
}

static void spawn_fiber_tree(weft_scope *scope)
{
    weft_scope_open(scope, WEFT_NEVER);
    REQUIRE(weft_scope_spawn(scope, wait_forever, (void *)FIRST) == 0);
    REQUIRE(weft_scope_spawn(scope, spawn_children, (void *)SECOND) == 0);
    REQUIRE(weft_scope_spawn(scope, clean_up_in_shielded_scope, (void *)THIRD) == 0);
    for (int i = 0; i < 4; i++)
        weft_yield();
}

static void *test_cancel_propagates(void *unused)
{
    weft_scope scope;
    is_printing_enabled = true;
    spawn_fiber_tree(&scope);
    weft_scope_cancel(&scope);
    record_status(CLOSE, weft_scope_close(&scope));
    return unused;
}

/* Once there is a timer, the order depends on the machine's speed. The statuses do not. */
static void *test_deadline_propagates(void *unused)
{
    weft_scope scope;
    is_printing_enabled = false;
    spawn_fiber_tree(&scope);
    weft_scope_set_deadline(&scope, weft_after(5 * WEFT_MS));
    record_status(CLOSE, weft_scope_close(&scope));
    is_printing_enabled = true;
    for (intptr_t slot = 0; slot < SLOT_COUNT; slot++)
        record_status(slot, statuses[slot]);
    return unused;
}

static void *send_after_deadline(void *chan)
{
    while (!weft_cancelled())
        continue;
    board_printf(" send-%s", get_status_name(weft_chan_send(chan, &(int){1})));
    return nullptr;
}

static void *test_nested_deadlines(void *unused)
{
    weft_chan *chan = new_chan(1);
    weft_scope outer;
    int status;
    weft_scope_open_for(&outer, 2 * WEFT_MS);
    REQUIRE(weft_scope_spawn(&outer, send_after_deadline, chan) == 0);
    WEFT_WITH_TIMEOUT (1000 * WEFT_SEC, &status)
        weft_chan_recv(chan, nullptr);
    int outer_status = weft_scope_close(&outer);
    board_printf(" inner-%s outer-%s", get_status_name(status), get_status_name(outer_status));
    weft_chan_free(chan);
    return unused;
}

static void *test_scheduler_cancel(void *unused)
{
    weft_detach(spawn_fiber(wait_forever, (void *)SECOND));
    weft_yield();
    weft_sched_cancel(weft_sched_self());
    wait_forever((void *)FIRST);
    return unused;
}

void run_scope_scenarios(void)
{
    run_scenario("cancelling a scope", test_cancel_propagates);
    run_scenario("a deadline", test_deadline_propagates);
    run_scenario("nested deadlines", test_nested_deadlines);
    run_scenario("cancelling the scheduler", test_scheduler_cancel);
}
