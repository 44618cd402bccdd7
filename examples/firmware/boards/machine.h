/* The interface between board.c and each machine's file. The machine also defines weft_board_mask,
 * weft_board_unmask, board_write and board_exit. */
#ifndef MACHINE_H
#define MACHINE_H

#include "board.h"

extern const uint32_t machine_tick_ns;

/* Returns a free-running counter that increases and wraps. */
uint32_t machine_get_ticks(void);

/* Clears the timer's interrupt, and arms the timer to call board_on_alarm after `ticks`. */
void machine_set_alarm(uint32_t ticks);

/* Waits until an interrupt is pending. Interrupts are masked on entry and on return. */
void machine_wait_for_interrupt(void);

WEFT_NORETURN void board_start(void);
void board_on_alarm(void);
WEFT_NORETURN void board_on_fault(unsigned cause);

#endif
