/* Takes the backtrace of a worker's thread while it runs a fiber. */
#ifndef WEFT_DEBUG_THREAD_SAMPLER_H
#define WEFT_DEBUG_THREAD_SAMPLER_H

#include "debug/backtrace.h"
#include "fiber/fiber.h"

/* Appends to `backtrace`, or does nothing if the thread does not respond. Needs the registry lock.
 */
void weft_unwind_thread(const weft_worker *worker, weft_backtrace *backtrace);

#endif
