/* Counters and stack high-water marks. */
#ifndef WEFT_DEBUG_STATS_H
#define WEFT_DEBUG_STATS_H

#include "fiber/fiber.h"

/* Zeroes the unused part of a fixed stack that is about to run for the first time. */
void weft_clear_stack(const weft_fiber *fiber);

#endif
