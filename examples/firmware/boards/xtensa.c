/* QEMU's Xtensa `sim` machine with a de212 core, under either ABI. */
#include "machine.h"

enum { SIMCALL_EXIT = 1, SIMCALL_WRITE = 4 };

const uint32_t machine_tick_ns = 25;

uintptr_t weft_board_mask(void)
{
    uintptr_t saved_mask;
    __asm__ volatile("rsil %0, 1" : "=r"(saved_mask) : : "memory");
    return saved_mask;
}

void weft_board_unmask(uintptr_t saved_mask)
{
    __asm__ volatile("wsr.ps %0\n\trsync" : : "r"(saved_mask) : "memory");
}

uint32_t machine_get_ticks(void)
{
    uint32_t count;
    __asm__ volatile("rsr.ccount %0" : "=r"(count));
    return count;
}

void machine_set_alarm(uint32_t ticks)
{
    __asm__ volatile("wsr.ccompare0 %0\n\trsync" : : "r"(machine_get_ticks() + ticks + 1));
}

/* `waiti` unmasks and waits in one step, so the handler runs before the return. */
void machine_wait_for_interrupt(void)
{
    __asm__ volatile("waiti 0" : : : "memory");
    weft_board_mask();
}

static void simcall(int call, int first, const void *second, size_t third)
{
    register int a2 __asm__("a2") = call;
    register int a3 __asm__("a3") = first;
    register const void *a4 __asm__("a4") = second;
    register size_t a5 __asm__("a5") = third;
    __asm__ volatile("simcall" : "+r"(a2), "+r"(a3) : "r"(a4), "r"(a5) : "memory");
}

void board_write(const char *text)
{
    while (*text)
        simcall(SIMCALL_WRITE, 1, text++, 1);
}

void board_exit(int status)
{
    for (;;)
        simcall(SIMCALL_EXIT, status, nullptr, 0);
}

/* Debian's libgcc is for Call0 only, and lacks division. */

unsigned __udivsi3(unsigned dividend, unsigned divisor)
{
    unsigned quotient = 0;
    for (int bit = 31; bit >= 0; bit--) {
        if (dividend >> bit >= divisor) {
            dividend -= divisor << bit;
            quotient |= 1U << bit;
        }
    }
    return quotient;
}

unsigned __umodsi3(unsigned dividend, unsigned divisor)
{
    return dividend - __udivsi3(dividend, divisor) * divisor;
}

/* Supports only non-negative operands. */
int64_t __divdi3(int64_t dividend, int64_t divisor)
{
    int64_t quotient = 0;
    int64_t remainder = 0;
    for (int bit = 0; bit < 64; bit++, dividend = (int64_t)((uint64_t)dividend << 1)) {
        remainder += remainder + (dividend < 0);
        quotient += quotient + (remainder >= divisor);
        remainder -= remainder >= divisor ? divisor : 0;
    }
    return quotient;
}

uint64_t __muldi3(uint64_t left, uint64_t right)
{
    uint64_t product = 0;
    for (; right; right >>= 1, left += left)
        product += right & 1 ? left : 0;
    return product;
}

uint64_t __umulsidi3(unsigned left, unsigned right)
{
    return __muldi3(left, right);
}
