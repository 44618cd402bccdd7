/* Runs a correct fiber workload, with the bug that its argument names injected. */
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

static const char *selected_bug;

static bool is_bug_selected(const char *name)
{
    return strcmp(selected_bug, name) == 0;
}

static weft_fiber *spawn_on_worker(unsigned worker, weft_fn function, void *argument)
{
    weft_fiber *fiber;
    if (weft_spawn_with(&fiber, &(weft_attr){.pinned = true, .worker = worker}, function,
                        argument) != 0)
        abort();
    return fiber;
}

__attribute__((noinline)) static void fill_bytes(volatile char *bytes, size_t size)
{
    while (size--)
        bytes[size] = 1; // NOLINT(clang-analyzer-security.ArrayBound): the injected overflow
}

static void *yield_with_live_frame(void *unused)
{
    char frame[300];
    fill_bytes(frame, sizeof frame);
    return weft_coro_yield(unused);
}

/* Coroutines that are freed while suspended leave poisoned stacks to be reused. */
static void *increment_counter(void *counter)
{
    char frame[100];
    weft_coro *coro;
    if (weft_coro_new(&coro, 0, yield_with_live_frame, NULL) != 0)
        abort();
    weft_coro_resume(coro, NULL);
    weft_coro_free(coro);
    weft_yield();
    fill_bytes(frame, sizeof frame + is_bug_selected("overflow"));
    ++*(long *)counter;
    return NULL;
}

/* Two threads increment a counter in a fixed order. The atomics are relaxed, so TSan sees no
 * happens-before edge. */
static void *increment_racily(void *order)
{
    static long step_count;
    static volatile long shared_counter;
    __atomic_add_fetch(&step_count, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&step_count, __ATOMIC_RELAXED) < 2 + (long)order)
        continue;
    shared_counter++;
    __atomic_add_fetch(&step_count, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&step_count, __ATOMIC_RELAXED) < 4)
        continue;
    return NULL;
}

static void *sleep_with_allocation(void *never_wakes)
{
    char *blocks[] = {malloc(77)};
    __asm__ volatile("" : : "r"(blocks) : "memory");
    weft_sleep(never_wakes ? WEFT_NEVER : 0);
    __asm__ volatile("" : : "r"(blocks) : "memory");
    return NULL; /* NOLINT(clang-analyzer-unix.Malloc): the injected leak */
}

static void *run_workload(void *unused)
{
    long counter = 0;
    for (unsigned i = 0; i < 200; i++)
        weft_join(spawn_on_worker(i % 2, increment_counter, &counter), NULL);
    for (int i = 0; i < 10 && is_bug_selected("leak"); i++)
        weft_join(spawn_on_worker(1, sleep_with_allocation, NULL), NULL);
    if (is_bug_selected("race")) {
        weft_detach(spawn_on_worker(1, increment_racily, NULL));
        increment_racily((void *)1);
    }
    if (is_bug_selected("exit_while_parked")) {
        weft_detach(spawn_on_worker(0, sleep_with_allocation, &counter));
        weft_yield();
        exit(0);
    }
    return counter == 200 ? unused : NULL;
}

int main(int argc, char **argv)
{
    selected_bug = argc > 1 ? argv[1] : "nothing";
    char *blocks[] = {malloc(55)};
    __asm__ volatile("" : : "r"(blocks) : "memory");
    void *result = NULL;
    int error = weft_run(&(weft_config){.workers = 2}, run_workload, &result, &result);
    free(blocks[0]);
    return error || !result;
}
