#include "harness.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

TEST(alloc_rejects_out_of_range_sizes)
{
    weft_stack stack;
    CHECK_EQ(weft_stack_alloc(&stack, 1), -EINVAL);
    CHECK_EQ(weft_stack_alloc(&stack, WEFT_STACK_MIN - 1), -EINVAL);
    CHECK_EQ(weft_stack_alloc(&stack, WEFT_STACK_MAX + 1), -EINVAL);
    CHECK_EQ(weft_stack_alloc(&stack, SIZE_MAX), -EINVAL);
    CHECK_EQ(weft_stack_alloc(nullptr, 0), -EINVAL);
    weft_stack_free((weft_stack){0});
}

TEST(stacks_of_mixed_sizes_never_overlap)
{
    enum { STACK_COUNT = 300 };
    static weft_stack stacks[STACK_COUNT];
    uint32_t seed = 1;
    for (long round = 0; round < scale_count(50000); round++) {
        uint32_t i = next_random(&seed) % STACK_COUNT;
        if (stacks[i].base) {
            CHECK_EQ(*(uint32_t *)stacks[i].base, i);
            CHECK_EQ(((uint32_t *)stacks[i].base)[stacks[i].size / 4 - 1], i);
        }
        weft_stack_free(stacks[i]);
        size_t size = WEFT_STACK_MIN + (size_t)(next_random(&seed) % 6) * 50001;
        CHECK_OK(weft_stack_alloc(&stacks[i], size));
        CHECK(stacks[i].size >= size);
        *(uint32_t *)stacks[i].base = ((uint32_t *)stacks[i].base)[stacks[i].size / 4 - 1] = i;
    }
}

static volatile char *probe_address;

static void write_to_probe_address(void)
{
    signal(SIGSEGV, SIG_DFL);
    *probe_address = 1;
}

static void check_guards(int count)
{
    for (int i = 0; i < count; i++) {
        weft_stack stack;
        CHECK_OK(weft_stack_alloc(&stack, 16 << 10));
        probe_address = (char *)stack.base - (i % 2 ? 1 : 64 << 10);
        check_death(write_to_probe_address, SIGSEGV, "");
    }
}

TEST(every_stack_has_a_guard)
{
    check_guards(is_instrumented() ? 4 : 70);
}

TEST(every_stack_has_a_guard_without_guard_regions)
{
    setenv("WEFT_GUARD", "mprotect", 1);
    check_guards(is_instrumented() ? 4 : 70);
}

TEST(every_stack_has_a_guard_in_locked_memory)
{
    skip_if_instrumented();
    if (mlockall(MCL_FUTURE | MCL_ONFAULT) != 0)
        skip("this user may not lock memory");
    check_guards(4);
}

TEST(guards_remain_after_trim)
{
    enum { COUNT = 400 };
    static weft_stack stacks[COUNT];
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(weft_stack_alloc(&stacks[i], 0));
    for (int i = 0; i < COUNT; i++) {
        if (i % 8)
            weft_stack_free(stacks[i]);
    }
    probe_address = (char *)stacks[3].base - 1;
    check_death(write_to_probe_address, SIGSEGV, "");
}

static void free_twice(void)
{
    weft_stack stack;
    CHECK_OK(weft_stack_alloc(&stack, 0));
    weft_stack_free(stack);
    weft_stack_free(stack);
}

TEST(double_free_aborts)
{
    check_death(free_twice, SIGABRT, "weft_stack_free");
}

static void free_static_buffer(void)
{
    alignas(4096) static char memory[WEFT_STACK_DEFAULT];
    weft_stack_free((weft_stack){memory, sizeof memory});
}

TEST(free_of_foreign_memory_aborts)
{
    check_death(free_static_buffer, SIGABRT, "weft_stack_free");
}

static void *allocate_and_free_stacks(void *initial_seed)
{
    enum { STACK_COUNT = 12 };
    weft_stack stacks[STACK_COUNT] = {0};
    uint32_t seed = (uint32_t)(long)initial_seed;
    for (long round = 0; round < scale_count(100000); round++) {
        weft_stack *stack = &stacks[next_random(&seed) % STACK_COUNT];
        CHECK(!stack->base || *(void **)stack->base == stack);
        weft_stack_free(*stack);
        CHECK_OK(weft_stack_alloc(stack, round % 3 ? 0 : WEFT_STACK_MIN));
        *(void **)stack->base = stack;
    }
    for (int i = 0; i < STACK_COUNT; i++)
        weft_stack_free(stacks[i]);
    return nullptr;
}

TEST(concurrent_allocations_are_distinct)
{
    pthread_t threads[4];
    for (long i = 0; i < 4; i++)
        CHECK_OK(pthread_create(&threads[i], nullptr, allocate_and_free_stacks, as_pointer(i + 1)));
    for (long i = 0; i < 4; i++)
        CHECK_OK(pthread_join(threads[i], nullptr));
}

static void *free_stack(void *stack)
{
    weft_stack_free(*(weft_stack *)stack);
    return nullptr;
}

static void forbid_new_mappings(void)
{
    rlim_t limit = (rlim_t)read_status_field("VmSize:");
    CHECK_OK(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}));
}

TEST(alloc_reclaims_stack_cached_by_exited_thread)
{
    skip_if_instrumented();
    weft_stack last, other;
    pthread_t thread;
    CHECK_OK(weft_stack_alloc(&last, 0));
    CHECK_OK(pthread_create(&thread, nullptr, free_stack, &last));
    CHECK_OK(pthread_join(thread, nullptr));
    forbid_new_mappings();
    bool found = false;
    while (weft_stack_alloc(&other, 0) == 0)
        found |= other.base == last.base;
    CHECK(found);
}

/* The second free cannot see the other thread's cache, which the failing allocation drains. */
static void free_on_two_threads(void)
{
    weft_stack stack;
    pthread_t thread;
    CHECK_OK(weft_stack_alloc(&stack, 0));
    CHECK_OK(pthread_create(&thread, nullptr, free_stack, &stack));
    CHECK_OK(pthread_join(thread, nullptr));
    weft_stack_free(stack);
    forbid_new_mappings();
    CHECK_EQ(weft_stack_alloc(&stack, WEFT_STACK_MAX), -ENOMEM);
}

TEST(double_free_on_two_threads_aborts_when_cache_is_drained)
{
    skip_if_instrumented();
    check_death(free_on_two_threads, SIGABRT, "weft_stack_free: stack 0x");
}
