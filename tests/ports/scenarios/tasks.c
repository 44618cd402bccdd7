/* Tasks that run at their joins, and tasks that become fibers. */
#include "scenario.h"

static int join_task(weft_task *task)
{
    return (int)(intptr_t)weft_task_join(task);
}

static void *compute_fibonacci(void *arg)
{
    intptr_t index = (intptr_t)arg;
    if (index < 2)
        return arg;
    weft_task task;
    weft_task_spawn(&task, compute_fibonacci, (void *)(index - 1));
    intptr_t second = (intptr_t)compute_fibonacci((void *)(index - 2));
    return (void *)(join_task(&task) + second);
}

static void *test_recursion(void *unused)
{
    int result = (int)(intptr_t)compute_fibonacci((void *)12);
    REQUIRE(result == 144);
    board_printf(" %d", result);
    return unused;
}

static void *send_item(void *chan)
{
    board_printf(" send");
    REQUIRE(weft_chan_send(chan, &(int){42}) == 0);
    return nullptr;
}

static void *receive_item(void *chan)
{
    int item;
    board_printf(" receive");
    REQUIRE(weft_chan_recv(chan, &item) == 0);
    return (void *)(intptr_t)item;
}

static void *test_tasks_wait_for_one_another(void *unused)
{
    weft_chan *chan = new_chan(0);
    weft_task sender, receiver;
    weft_task_spawn(&sender, send_item, chan);
    weft_task_spawn(&receiver, receive_item, chan);
    int item = join_task(&receiver);
    join_task(&sender);
    REQUIRE(item == 42);
    board_printf(" %d", item);
    weft_chan_free(chan);
    return unused;
}

static void *store_sleep_status(void *status)
{
    *(int *)status = weft_sleep(WEFT_NEVER);
    return nullptr;
}

static void *fail_if_called(void *)
{
    fail_test("a discarded task does not run", __LINE__);
}

static void *throw_past_tasks(void *sleep_status)
{
    weft_task promoted, pending;
    weft_task_spawn(&promoted, store_sleep_status, sleep_status);
    weft_yield();
    weft_task_spawn(&pending, fail_if_called, nullptr);
    weft_throw(-EIO);
}

static void *test_throw_past_tasks(void *unused)
{
    weft_task outer;
    int sleep_status = 0;
    weft_task_spawn(&outer, compute_fibonacci, (void *)7);
    int error = weft_try(throw_past_tasks, &sleep_status, nullptr);
    REQUIRE(error == -EIO && sleep_status == -ECANCELED);
    REQUIRE(join_task(&outer) == 13);
    board_printf(" try-%s sleep-%s", get_status_name(error), get_status_name(sleep_status));
    return unused;
}

static void *get_current_fiber(void *)
{
    return weft_self();
}

/* Returns whether a task that is pending at a yield runs on the stack of its joiner. */
static bool is_task_called_after_yield(void)
{
    weft_task task;
    weft_task_spawn(&task, get_current_fiber, nullptr);
    weft_yield();
    return weft_task_join(&task) == weft_self();
}

#if WEFT_FIRMWARE
static void *sleep_forever(void *unused)
{
    REQUIRE(weft_sleep(WEFT_NEVER) == -ECANCELED);
    return unused;
}

static void check_tasks_in_full_arena(void)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    int error = 0;
    while (!error)
        error = weft_scope_spawn(&scope, sleep_forever, nullptr);
    REQUIRE(error == -ENOMEM);
    REQUIRE(is_task_called_after_yield());
    weft_scope_cancel(&scope);
    weft_scope_close(&scope);
}
#endif

/* Only firmware has an arena, so that part prints nothing. */
static void *test_promotion_needs_memory(void *unused)
{
#if WEFT_FIRMWARE
    check_tasks_in_full_arena();
#endif
    REQUIRE(!is_task_called_after_yield());
    board_printf(" promoted");
    return unused;
}

void run_task_scenarios(void)
{
    run_scenario("task recursion", test_recursion);
    run_scenario("tasks wait for one another", test_tasks_wait_for_one_another);
    run_scenario("throw past tasks", test_throw_past_tasks);
    run_scenario("task promotion", test_promotion_needs_memory);
}
