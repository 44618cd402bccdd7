/* Scheduling under WEFT_SEED. The one worker never has any budget, so every operation that could
 * switch makes a pick. Only that worker's thread calls these. */
#ifndef WEFT_DEBUG_DETERMINISTIC_SCHEDULE_H
#define WEFT_DEBUG_DETERMINISTIC_SCHEDULE_H

#include "fiber/scheduler_interface.h"

void weft_seed_worker(weft_worker *worker, uint64_t seed);
[[nodiscard]] weft_execution_context *weft_pick_at_random(weft_worker *worker);

/* Advances the virtual clock to the next timer and fires it, if nothing else could wake a fiber. */
bool weft_skip_to_next_timer(weft_worker *worker);

#endif
