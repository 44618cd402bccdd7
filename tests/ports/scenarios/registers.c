/* Registers and stack frames must survive a context switch. */
#include "scenario.h"

static weft_context contexts[2];
static int current_index;

static void switch_to_other_context(void)
{
    current_index = !current_index;
    weft_context_switch(&contexts[!current_index], &contexts[current_index]);
}

static void run_second_context(void *seed)
{
    board_printf(" %x", (unsigned)checksum_deep_frames(44, (uint32_t)(uintptr_t)seed,
                                                       switch_to_other_context));
    weft_context_exit(&contexts[current_index = 0]);
}

static void test_contexts_on_unaligned_stacks(void)
{
    weft_stack stack;
    REQUIRE(weft_stack_alloc(&stack, STACK_SIZE) == 0);
    board_printf("contexts, on unaligned stacks:");
    for (size_t offset = 0; offset < 4; offset++) {
        weft_stack unaligned_stack = {(char *)stack.base + 8 + offset, stack.size - 8 - 6 * offset};
        weft_context_make(&contexts[1], unaligned_stack, run_second_context, (void *)(offset + 7));
        board_printf(" %x",
                     (unsigned)checksum_deep_frames(42, (uint32_t)offset, switch_to_other_context));
        switch_to_other_context();
    }
    board_printf("\n");
    weft_stack_free(stack);
}

static void *print_checksums(void *seed)
{
    for (uint32_t round = 0; round < 3; round++)
        board_printf(" %x",
                     (unsigned)checksum_registers_across_yield((uint32_t)(uintptr_t)seed + round));
    board_printf(" %x", (unsigned)checksum_deep_frames(40, (uint32_t)(uintptr_t)seed, weft_yield));
    return nullptr;
}

static void *test_registers_survive_yield(void *unused)
{
    for (uintptr_t seed = 100; seed <= 300; seed += 100)
        weft_detach(spawn_fiber(print_checksums, (void *)seed));
    return unused;
}

void run_register_scenarios(void)
{
    test_contexts_on_unaligned_stacks();
    run_scenario("registers and deep frames", test_registers_survive_yield);
}
