/* Reads the RTL that gcc's -dP writes in comments above each instruction. It has properties of a
 * call that the assembly does not show. `rtl` is the comment lines of one instruction. */
#ifndef WEFT_CC_GCC_RTL_H
#define WEFT_CC_GCC_RTL_H

#include "text.h"

bool rtl_is_call(string_list rtl);
bool rtl_is_tail_call(string_list rtl);

/* For __builtin_longjmp, and a goto out of a nested function. */
bool rtl_is_nonlocal_goto(string_list rtl);

/* For a call to a function such as setjmp. */
bool rtl_is_returns_twice_call(string_list rtl);

/* Whether this line of a call's RTL says that it does not return. */
bool rtl_is_noreturn_note(const char *line);

/* The bytes above the stack pointer that hold the call's arguments, or SIZE_MAX if unknown. */
size_t rtl_get_stack_argument_size(string_list rtl);

#endif
