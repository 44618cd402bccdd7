/* While `migration_disable_count` is not 0, a fiber cannot migrate to another worker. Only the
 * running execution context changes its own count; other workers read it while that is suspended.
 *
 * The count saturates: once it reaches the maximum, migration stays disabled. Only then does it
 * bind a virtual thread, which takes its thread-locals with it. */
#ifndef WEFT_CONTEXT_MIGRATION_DISABLE_H
#define WEFT_CONTEXT_MIGRATION_DISABLE_H

#include "arch/arch.h"
#include "base/assert.h"

#define WEFT_MIGRATION_DISABLE_COUNT_MAX UINT16_MAX

static inline void weft_disable_migration(weft_execution_context *execution)
{
    if (execution->migration_disable_count < WEFT_MIGRATION_DISABLE_COUNT_MAX)
        execution->migration_disable_count++;
}

/* For the calling fiber. Does nothing outside a fiber. */
static inline void weft_disable_migration_permanently(void)
{
    weft_execution_context *running = weft_arch_get_thread_state()->running;
    if (running->is_fiber)
        running->migration_disable_count = WEFT_MIGRATION_DISABLE_COUNT_MAX;
}

/* Undoes one weft_disable_migration. */
static inline void weft_enable_migration(weft_execution_context *execution)
{
    WEFT_ASSERT(execution->migration_disable_count > 0);
    if (execution->migration_disable_count < WEFT_MIGRATION_DISABLE_COUNT_MAX)
        execution->migration_disable_count--;
}

#endif
