/* Fiber-local storage. */
#ifndef WEFT_FIBER_FIBER_LOCAL_H
#define WEFT_FIBER_FIBER_LOCAL_H

#include "fiber/fiber.h"

/* For an exiting fiber that has cold data. */
void weft_destroy_fiber_locals(weft_fiber *self);

#endif
