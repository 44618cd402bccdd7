/* The registry of fork handlers in src/os/fork.h. */
#include "harness.h"
#include "os/os.h"

#include <sys/syscall.h>
#include <unistd.h>

static void record_first_handler(void)
{
    record_event('a');
}

/* This would deadlock if the child still held the global lock. */
static void record_second_handler(void)
{
    weft_os_acquire_global_lock();
    record_event('b');
    weft_os_release_global_lock();
}

static void check_handlers_ran(void)
{
    CHECK_EVENTS("ab");
}

static void check_child_succeeds(void (*body)(void))
{
    int status;
    const char *output = run_child(body, &status);
    if (status != 0)
        fail(__FILE__, __LINE__, "the child's status is %d, expected 0: %s", status, output);
}

TEST(handlers_run_only_in_child_in_registration_order)
{
    static weft_fork_handler first = {.reset_child = record_first_handler};
    static weft_fork_handler second = {.reset_child = record_second_handler};
    weft_os_register_fork_handler(&first);
    weft_os_register_fork_handler(&second);
    check_child_succeeds(check_handlers_ran);
    CHECK_EVENTS("");
    weft_os_acquire_global_lock();
    weft_os_release_global_lock();
}

static void check_thread_id(void)
{
    CHECK_EQ(weft_os_get_thread_id(), syscall(SYS_gettid));
}

TEST(child_resets_cached_thread_id)
{
    check_thread_id();
    check_child_succeeds(check_thread_id);
}

static void check_active_thread_count(void)
{
    CHECK(weft_os_has_active_thread_count((unsigned)read_status_field("Threads:")));
}

TEST(child_resets_idle_thread_count)
{
    skip_if_tool_has_threads();
    weft_os_add_idle_thread_count(1);
    check_child_succeeds(check_active_thread_count);
    weft_os_add_idle_thread_count(-1);
}
