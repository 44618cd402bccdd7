/* Must end in a report of the overflow: from the canary, or on Armv8-M from the limit register. */
#include "../scenarios/scenario.h"

static struct {
    char overflow_area[8192];
    char stack[1024];
} memory;

static void *overflow_stack(void *unused)
{
    volatile char frame[1100];
    for (size_t i = 0; i < sizeof frame; i++)
        frame[i] = 0;
    weft_yield();
    return unused;
}

static void *yield_and_overflow(void *unused)
{
    static weft_fn volatile overflow_fn = overflow_stack;
    weft_yield(); /* so that a context switch has restored the stack limit */
    overflow_fn(unused);
    board_printf("the overflow was not detected\n");
    board_exit(0);
}

static void *test_overflow_is_reported(void *unused)
{
    weft_attr attr = {.name = "overflowing", .stack = {memory.stack, sizeof memory.stack}};
    REQUIRE(weft_spawn_with(nullptr, &attr, yield_and_overflow, nullptr) == 0);
    for (int i = 0; i < 10; i++)
        weft_yield();
    return unused;
}

int main(void)
{
#ifdef ON_PROCESS_STACK /* as under an RTOS, with a separate stack for handlers */
    static uint64_t handler_stack[256];
    __asm__ volatile("mrs r0, msp\n\tmsr psp, r0\n\t"
                     "mrs r0, control\n\torr r0, #2\n\tmsr control, r0\n\tisb\n\t"
                     "msr msp, %0"
                     :
                     : "r"(handler_stack + 256)
                     : "r0", "memory");
#endif
    run_scenario("overflow", test_overflow_is_reported);
    return 0;
}
