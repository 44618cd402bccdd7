/* Uses only the scheduler, sleep and a channel, so that cross.sh can measure their size. Prints the
 * instruction count of a yield. */
#include "board.h"

enum { STACK_SIZE = 1024, FIBER_COUNT = 10, YIELD_COUNT = 10000 };

static char arena[WEFT_ARENA_BASE + (FIBER_COUNT + 1) * WEFT_ARENA_FIBER(STACK_SIZE) +
                  WEFT_ARENA_CHAN(0, 0)];
static weft_chan *done_chan;

static void *yield_repeatedly(void *unused)
{
    for (int i = 0; i < YIELD_COUNT; i++)
        weft_yield();
    weft_chan_send(done_chan, nullptr);
    return unused;
}

static void *measure_yield(void *unused)
{
    int error = weft_chan_new(&done_chan, 0, 0) | weft_sleep(WEFT_MS);
    for (int i = 0; i < FIBER_COUNT; i++)
        error |= weft_spawn(nullptr, yield_repeatedly, nullptr);
    int64_t start = weft_now();
    for (int i = 0; i < FIBER_COUNT; i++)
        error |= weft_chan_recv(done_chan, nullptr);
    int64_t yields_end = weft_now();
    for (int i = 0; i < FIBER_COUNT * YIELD_COUNT; i++) /* measures the loop overhead */
        __asm__ volatile("");
    unsigned tenths = (unsigned)((yields_end - start) - (weft_now() - yields_end)) /
                      (FIBER_COUNT * YIELD_COUNT / 10);
    if (!error)
        board_printf("%d.%d\n", (int)(tenths / 10), (int)(tenths % 10));
    return unused;
}

int main(void)
{
    return weft_run(
               &(weft_config){.stack_size = STACK_SIZE, .arena = arena, .arena_size = sizeof arena},
               measure_yield, nullptr, nullptr) != 0;
}
