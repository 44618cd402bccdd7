/* Fiber dumps: weft_dump, and the deadlock report. */
#ifndef WEFT_DEBUG_DUMP_H
#define WEFT_DEBUG_DUMP_H

#include "fiber/fiber.h"

/* Dumps the fibers of `sched` to stderr. */
void weft_report_deadlock(weft_sched *sched);

#endif
