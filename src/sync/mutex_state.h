/* What reports and the hooks share with weft_mutex. */
#ifndef WEFT_SYNC_MUTEX_STATE_H
#define WEFT_SYNC_MUTEX_STATE_H

#include <stdint.h>

/* The word that starts a weft_mutex is 0, or its owner's address and this flag. */
constexpr uintptr_t WEFT_MUTEX_CONTENDED = 1;

/* How often a woken waiter may find a lock taken again, before an unlock passes it directly. */
constexpr unsigned WEFT_LOSSES_BEFORE_HANDOFF = 4;

#endif
