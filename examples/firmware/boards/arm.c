/* QEMU's MPS2 machines, for Cortex-M3, M4F and M33, and its MPS3 for Cortex-M55. SysTick is the
 * alarm. The clock is timer 0, or on the MPS3 the FPGA's counter. */
#include "machine.h"

#ifdef BOARD_MPS3
#define FPGA_COUNTER (*(volatile uint32_t *)0x59302018)
#define TO_SYSTICK(ticks) ((ticks) * 8 / 5) /* from 20 MHz to 32 MHz */
const uint32_t machine_tick_ns = 50;
#elif __ARM_ARCH >= 8
#define TIMER ((volatile uint32_t *)0x50000000)
#define TO_SYSTICK(ticks) (ticks)
const uint32_t machine_tick_ns = 50;
#else
#define TIMER ((volatile uint32_t *)0x40000000)
#define TO_SYSTICK(ticks) (ticks)
const uint32_t machine_tick_ns = 40;
#endif

#define SYSTICK ((volatile uint32_t *)0xe000e010)
#define FAULT_STATUS (*(volatile uint32_t *)0xe000ed28)
#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xe000ed88)

enum { TIMER_CONTROL, TIMER_VALUE, TIMER_RELOAD };
enum { SYSTICK_CONTROL, SYSTICK_RELOAD, SYSTICK_VALUE };
enum { SEMIHOST_WRITE = 4, SEMIHOST_EXIT = 0x20, APPLICATION_EXIT = 0x20026 };

uintptr_t weft_board_mask(void)
{
    uintptr_t saved_mask;
    __asm__ volatile("mrs %0, primask\n\tcpsid i" : "=r"(saved_mask) : : "memory");
    return saved_mask;
}

void weft_board_unmask(uintptr_t saved_mask)
{
    __asm__ volatile("msr primask, %0" : : "r"(saved_mask) : "memory");
}

uint32_t machine_get_ticks(void)
{
#ifdef TIMER
    return ~TIMER[TIMER_VALUE];
#else
    return FPGA_COUNTER;
#endif
}

void machine_set_alarm(uint32_t ticks)
{
    SYSTICK[SYSTICK_CONTROL] = 0;
    SYSTICK[SYSTICK_RELOAD] = TO_SYSTICK(ticks);
    SYSTICK[SYSTICK_VALUE] = 0;
    SYSTICK[SYSTICK_CONTROL] = 7; /* counting the core's clock, with its interrupt on */
}

void machine_wait_for_interrupt(void)
{
    __asm__ volatile("wfi" : : : "memory");
}

static void call_semihosting(int operation, const void *argument)
{
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_write(const char *text)
{
    call_semihosting(SEMIHOST_WRITE, text);
}

void board_exit(int status)
{
    for (;;)
        call_semihosting(SEMIHOST_EXIT, (int[]){APPLICATION_EXIT, status});
}

__attribute__((used)) static void report_fault(void)
{
    board_on_fault(FAULT_STATUS);
}

/* After a stack overflow sp is at its limit, so the handler needs another stack. */
__attribute__((naked)) static void on_fault(void)
{
    __asm__("ldr r0, =stack_top\n\t"
#if __ARM_ARCH >= 8
            "movs r1, #0\n\t"
            "msr msplim, r1\n\t"
#endif
            "mov sp, r0\n\t"
            "b report_fault");
}

void reset(void)
{
#ifdef __ARM_FP
    COPROCESSOR_ACCESS |= 0xf << 20;
    __asm__ volatile("dsb\n\tisb");
#endif
#ifdef TIMER
    TIMER[TIMER_RELOAD] = TIMER[TIMER_VALUE] = UINT32_MAX;
    TIMER[TIMER_CONTROL] = 1;
#endif
    board_start();
}

extern char stack_top[];

__attribute__((used, section(".vectors"))) static const void *const vectors[16] = {
    stack_top, reset, on_fault, on_fault, [15] = board_on_alarm,
};
