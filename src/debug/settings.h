/* WEFT_TRACE, WEFT_SEED, WEFT_WATCHDOG and WEFT_SIGQUIT, which are read once in each process. */
#ifndef WEFT_DEBUG_SETTINGS_H
#define WEFT_DEBUG_SETTINGS_H

#include <stdint.h>

/* The first call starts the tools that the environment enables. Returns a mask of
 * weft_instrumentation_flag, or the error from an invalid value or a tool that could not start. */
[[nodiscard]] int weft_read_debug_settings(void);

/* The value of WEFT_SEED, once weft_read_debug_settings has returned WEFT_DETERMINISTIC. */
uint64_t weft_get_seed(void);

#endif
