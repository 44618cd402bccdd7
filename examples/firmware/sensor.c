/* A timer interrupt samples a sensor into a channel. One fiber smooths the samples, and another
 * prints the results until none has arrived for 50 ms. */
#include "boards/board.h"

enum { STACK_SIZE = 1536, SAMPLE_COUNT = 40, WINDOW_SIZE = 8, CHAN_CAPACITY = 4 };

static constexpr int64_t SAMPLE_PERIOD = 2 * WEFT_MS;

static char arena[WEFT_ARENA_BASE + 2 * WEFT_ARENA_FIBER(STACK_SIZE) +
                  2 * WEFT_ARENA_CHAN(sizeof(unsigned), CHAN_CAPACITY)];

WEFT_TYPED_CHAN(sample_chan, unsigned);
static sample_chan raw_samples, mean_samples;
static volatile int dropped_count;

/* Simulates a sensor: a noisy ramp that stops after SAMPLE_COUNT samples. */
static int64_t on_timer(void)
{
    static unsigned count;
    unsigned sample = 100 + 2 * count + (count & 1 ? 30 : 0);
    if (WEFT_CHAN_TRY_SEND(raw_samples, &sample) != 0)
        dropped_count++;
    return ++count < SAMPLE_COUNT ? SAMPLE_PERIOD : WEFT_NEVER;
}

static void *filter_samples(void *)
{
    for (unsigned sum = 0, count = 0, sample; WEFT_CHAN_RECV(raw_samples, &sample) == 0;) {
        sum += sample;
        if (++count % WINDOW_SIZE == 0) {
            WEFT_CHAN_SEND(mean_samples, &(unsigned){sum / WINDOW_SIZE});
            sum = 0;
        }
    }
    return nullptr;
}

static void *report_means(void *)
{
    weft_scope children;
    weft_scope_open(&children, WEFT_NEVER);
    int status = weft_scope_spawn(&children, filter_samples, nullptr);
    board_start_timer(SAMPLE_PERIOD, on_timer);
    while (status == 0) {
        unsigned mean;
        WEFT_WITH_TIMEOUT (50 * WEFT_MS, nullptr)
            status = WEFT_CHAN_RECV(mean_samples, &mean);
        if (status == 0)
            board_printf("mean %d\n", (int)mean);
    }
    weft_scope_cancel(&children);
    weft_scope_close(&children);
    if (status != -ETIMEDOUT)
        weft_throw(status);
    board_printf("the sensor is silent; %d samples were dropped\n", dropped_count);
    board_printf("this fiber used %d of its %d bytes of stack\n",
                 (int)weft_fiber_stack_used(weft_self()), STACK_SIZE);
    return nullptr;
}

int main(void)
{
    return weft_arena_use(arena, sizeof arena) != 0 ||
           WEFT_CHAN_NEW(&raw_samples, CHAN_CAPACITY) != 0 ||
           WEFT_CHAN_NEW(&mean_samples, CHAN_CAPACITY) != 0 ||
           weft_run(&(weft_config){.stack_size = STACK_SIZE}, report_means, nullptr, nullptr) != 0;
}
