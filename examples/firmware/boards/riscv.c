/* QEMU's RISC-V `virt` machine, in machine mode. */
#include "machine.h"

#define UART (*(volatile uint8_t *)0x10000000)
#define TEST_FINISHER (*(volatile uint32_t *)0x100000)
#define TIME ((volatile uint32_t *)0x200bff8)
#define TIME_COMPARE ((volatile uint32_t *)0x2004000)

enum { MSTATUS_MIE = 1 << 3, MIE_MTIE = 1 << 7 };

const uint32_t machine_tick_ns = 100;

uintptr_t weft_board_mask(void)
{
    uintptr_t status;
    __asm__ volatile("csrrci %0, mstatus, %1" : "=r"(status) : "i"(MSTATUS_MIE) : "memory");
    return status & MSTATUS_MIE;
}

void weft_board_unmask(uintptr_t saved_mask)
{
    __asm__ volatile("csrs mstatus, %0" : : "r"(saved_mask) : "memory");
}

uint32_t machine_get_ticks(void)
{
    return TIME[0];
}

/* If the low word carries between the two reads, the alarm is at worst early. */
void machine_set_alarm(uint32_t ticks)
{
    uint64_t deadline = (uint64_t)TIME[1] << 32;
    deadline += (uint64_t)TIME[0] + ticks;
    TIME_COMPARE[1] = UINT32_MAX;
    TIME_COMPARE[0] = (uint32_t)deadline;
    TIME_COMPARE[1] = (uint32_t)(deadline >> 32);
}

void machine_wait_for_interrupt(void)
{
    __asm__ volatile("wfi" : : : "memory");
}

void board_write(const char *text)
{
    while (*text)
        UART = (uint8_t)*text++;
}

void board_exit(int status)
{
    for (;;)
        TEST_FINISHER = status ? (uint32_t)status << 16 | 0x3333 : 0x5555;
}

__attribute__((interrupt, aligned(4))) static void on_trap(void)
{
    int cause;
    __asm__ volatile("csrr %0, mcause" : "=r"(cause));
    if (cause >= 0)
        board_on_fault((unsigned)cause);
    board_on_alarm();
}

__attribute__((used)) static void start(void)
{
    __asm__ volatile("csrw mtvec, %0\n\tcsrw mie, %1" : : "r"(on_trap), "r"(MIE_MTIE));
    weft_board_unmask(MSTATUS_MIE);
    board_start();
}

/* 0x2000 sets mstatus.FS, which enables the FPU if there is one. */
__attribute__((naked, section(".vectors"))) void reset(void)
{
    __asm__(".option push\n\t.option norelax\n\tla gp, __global_pointer$\n\t.option pop\n\t"
            "la sp, stack_top\n\t"
            "li t0, 0x2000\n\t"
            "csrs mstatus, t0\n\t"
            "tail start");
}
