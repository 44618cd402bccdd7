#include "scenario.h"

void fail_test(const char *condition, int line)
{
    board_printf("\nline %d: failed: %s\n", line, condition);
    board_exit(1);
}

const char *get_status_name(int status)
{
    static const struct {
        int error;
        const char *name;
    } names[] = {{0, "ok"},
                 {EAGAIN, "EAGAIN"},
                 {EPIPE, "EPIPE"},
                 {ECANCELED, "ECANCELED"},
                 {ETIMEDOUT, "ETIMEDOUT"},
                 {EIO, "EIO"}};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        if (status == -names[i].error)
            return names[i].name;
    }
    board_printf("\nstatus is %d", status);
    fail_test("status is in names[]", __LINE__);
}

const weft_config *prepare_config(void)
{
#if WEFT_FIRMWARE
    static char arena[WEFT_ARENA_BASE + 16 * WEFT_ARENA_FIBER(STACK_SIZE)];
    REQUIRE(weft_arena_use(arena, sizeof arena) == 0);
#endif
    static const weft_config config = {.workers = 1, .stack_size = STACK_SIZE};
    return &config;
}

void run_scenario(const char *title, weft_fn fn)
{
    board_printf("%s:", title);
    REQUIRE(weft_run(prepare_config(), fn, nullptr, nullptr) == 0);
    board_printf("\n");
}

weft_fiber *spawn_fiber(weft_fn fn, const void *arg)
{
    weft_fiber *fiber;
    REQUIRE(weft_spawn(&fiber, fn, (void *)arg) == 0);
    return fiber;
}

weft_chan *new_chan(size_t capacity)
{
    weft_chan *chan;
    REQUIRE(weft_chan_new(&chan, sizeof(int), capacity) == 0);
    return chan;
}

/* Volatile, so that a compiler can neither fold values nor rematerialize them after a switch. */
static volatile uint32_t one = 1;

__attribute__((noinline)) uint32_t checksum_deep_frames(unsigned depth, uint32_t seed,
                                                        void (*switch_fn)(void))
{
    uint32_t live_sum = seed * one + 1;
    uint32_t live_xor = (seed ^ depth) * one;
    uint32_t live_shift = (seed << 3) * one;
    volatile uint8_t *early_alloca = __builtin_alloca(one + (depth & 7));
    early_alloca[0] = (uint8_t)seed;
    uint32_t callee_checksum =
        depth ? checksum_deep_frames(depth - 1, seed * 33 + depth, switch_fn) : 0;
    if (depth % 7 == 0)
        switch_fn();
    volatile uint8_t *late_alloca =
        __builtin_alloca(one + 20); /* with the caller's window spilled */
    late_alloca[20] = (uint8_t)depth;
    return callee_checksum * 31 + live_sum + 3 * live_xor + 5 * live_shift + early_alloca[0] +
           late_alloca[20];
}

/* This toolchain has no floating point for Xtensa, not even in software. */
#ifdef __XTENSA__
typedef uint32_t real;
#else
typedef float real;
#endif

#define REPEAT_8(step, index)                                                                 \
    step(index##0) step(index##1) step(index##2) step(index##3) step(index##4) step(index##5) \
        step(index##6) step(index##7)
#define REPEAT_32(step) REPEAT_8(step, 1) REPEAT_8(step, 2) REPEAT_8(step, 3) REPEAT_8(step, 4)
#define LOAD_VALUES(index)                     \
    uint32_t integer##index = integers[index]; \
    real real##index = reals[index];
#define STORE_VALUES(index)           \
    integers[index] = integer##index; \
    reals[index] = real##index;

uint32_t checksum_registers_across_yield(uint32_t seed)
{
    volatile uint32_t integers[48];
    volatile real reals[48];
    for (uint32_t i = 0; i < 48; i++) {
        integers[i] = seed * 77 + i;
        reals[i] = (real)((seed & 0xfff) * 48 + i);
    }
    REPEAT_32(LOAD_VALUES)
    weft_yield();
    REPEAT_32(STORE_VALUES)
    uint32_t sum = 0;
    for (uint32_t i = 0; i < 48; i++)
        sum = sum * 31 + integers[i] + (uint32_t)reals[i];
    return sum;
}
