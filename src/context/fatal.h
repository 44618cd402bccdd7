/* Reports of a program's misuse of a public call. Each aborts with one line that names the call,
 * the problem and the running fiber. On firmware they call weft_board_panic, with no value. */
#ifndef WEFT_CONTEXT_FATAL_H
#define WEFT_CONTEXT_FATAL_H

#include "arch/arch.h"
#include "base/log_line.h"

WEFT_COLD WEFT_NORETURN void weft_fatal(const char *call, const char *problem);

#if WEFT_FIRMWARE
#define weft_fatal_value(call, name, value, expected) \
    ((void)(value), weft_fatal(call, name ": expected " expected))
#define weft_fatal_object(call, type, address, problem) \
    ((void)(address), weft_fatal(call, type " " problem))
#define weft_fatal_fiber(call, execution, problem) \
    ((void)(execution), weft_fatal(call, "fiber " problem))
#else
/* The text arguments of these three, apart from `call`, must be string literals. */

/* "weft_scope_fail: error is 5, expected a negative errno value" */
WEFT_COLD WEFT_NORETURN void weft_fatal_value(const char *call, const char *name, int64_t value,
                                              const char *expected);

/* "weft_mutex_unlock: mutex 0x5581a040 is not locked" */
WEFT_COLD WEFT_NORETURN void weft_fatal_object(const char *call, const char *type,
                                               const void *address, const char *problem);

/* "weft_join: fiber 7 has already been joined or detached" */
WEFT_COLD WEFT_NORETURN void
weft_fatal_fiber(const char *call, const weft_execution_context *execution, const char *problem);

/* Appends "fiber 7", with its name if it has one, or describes the calling thread. */
void weft_log_append_execution_context(weft_log_line *line,
                                       const weft_execution_context *execution);
#endif

/* For a throw that nothing caught. `suffix` continues the sentence. */
WEFT_COLD WEFT_NORETURN void weft_fatal_uncaught(int error, const char *suffix,
                                                 const weft_execution_context *thrower);

#endif
