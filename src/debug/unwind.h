/* Unwinds a stack with libdw. The library is loaded on first use, so a program runs without it; a
 * backtrace then has only its innermost frame. Every call here needs the registry lock. */
#ifndef WEFT_DEBUG_UNWIND_H
#define WEFT_DEBUG_UNWIND_H

#include "arch/dwarf.h"
#include "debug/backtrace.h"

/* The machine state at the innermost frame. */
typedef struct {
    uintptr_t pc;
    uint32_t valid_mask; /* a bit for each element of `registers` */
    uintptr_t registers[WEFT_DWARF_REGISTERS];

    /* Optional. It is read instead of the original, which a running thread keeps changing. */
    struct {
        uintptr_t address;
        size_t size;
        const char *bytes;
    } stack_copy;
} weft_machine_state;

static inline void weft_set_register(weft_machine_state *state, unsigned number, uintptr_t value)
{
    state->registers[number] = value;
    state->valid_mask |= UINT32_C(1) << number;
}

constexpr unsigned WEFT_READ_LOG_CAPACITY = 400;

/* The words that the unwinder read, in order. */
typedef struct {
    unsigned count; /* may exceed the capacity */
    struct {
        uintptr_t address, value;
    } reads[WEFT_READ_LOG_CAPACITY];
} weft_read_log;

/* These start and end the libdw session of one report. The first returns false without libdw. */
[[nodiscard]] bool weft_open_unwinder(void);
void weft_close_unwinder(void);

/* Appends to `backtrace`, and to `log` unless that is null. Returns true if it reached the stack's
 * root frame or filled `backtrace`. */
bool weft_unwind(const weft_machine_state *start, weft_backtrace *backtrace, weft_read_log *log);

#endif
