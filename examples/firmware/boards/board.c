/* The part of a board that every machine shares. One hardware timer serves both weft's deadlines
 * and the program's own interrupt. The variables are accessed only with interrupts masked. */
#include "machine.h"

/* Ensures that the counter is read before it wraps, and that an alarm fits the narrowest timer. */
static constexpr int64_t MAX_ALARM_DELAY = 100 * WEFT_MS;

static int64_t (*timer_handler)(void);
static int64_t timer_deadline = WEFT_NEVER;

int64_t weft_board_now(void)
{
    static int64_t elapsed_ns;
    static uint32_t last_ticks;
    uintptr_t saved_mask = weft_board_mask();
    uint32_t ticks = machine_get_ticks();
    int64_t now = elapsed_ns += (int64_t)(ticks - last_ticks) * machine_tick_ns;
    last_ticks = ticks;
    weft_board_unmask(saved_mask);
    return now;
}

static void set_alarm(int64_t deadline)
{
    int64_t delay = (deadline < timer_deadline ? deadline : timer_deadline) - weft_board_now();
    uint32_t delay_ns = delay < 0 ? 0 : delay < MAX_ALARM_DELAY ? (uint32_t)delay : MAX_ALARM_DELAY;
    machine_set_alarm(delay_ns / machine_tick_ns + 2);
}

void weft_board_idle(int64_t deadline)
{
    set_alarm(deadline);
    machine_wait_for_interrupt();
}

static void schedule_timer(int64_t delay)
{
    timer_deadline = delay == WEFT_NEVER ? WEFT_NEVER : weft_board_now() + delay;
}

void board_start_timer(int64_t delay, int64_t (*handler)(void))
{
    uintptr_t saved_mask = weft_board_mask();
    timer_handler = handler;
    schedule_timer(delay);
    set_alarm(WEFT_NEVER);
    weft_board_unmask(saved_mask);
}

void board_on_alarm(void)
{
    if (weft_board_now() >= timer_deadline)
        schedule_timer(timer_handler());
    set_alarm(WEFT_NEVER);
}

void board_on_fault(unsigned cause)
{
    board_printf("fault %x\n", cause);
    board_exit(1);
}

void weft_board_panic(const char *call, const char *problem, int error, const char *fiber)
{
    board_printf("weft: %s: %s", call, problem);
    if (error)
        board_printf(" (%d)", error);
    board_printf(", in fiber \"%s\"\n", fiber);
    board_exit(1);
}

int main(void);

/* QEMU has loaded .data and zeroed .bss, which a real board's start-up code must do. */
void board_start(void)
{
    set_alarm(WEFT_NEVER);
    board_exit(main());
}

/* The only C library functions that weft needs. */
void *memcpy(void *destination, const void *source, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)destination)[i] = ((const char *)source)[i];
    return destination;
}

void *memset(void *destination, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)destination)[i] = (char)byte;
    return destination;
}
