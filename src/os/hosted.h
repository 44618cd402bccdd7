/* The part of the contract in os.h that needs threads and virtual memory. */
#ifndef WEFT_OS_HOSTED_H
#define WEFT_OS_HOSTED_H

#include "os/affinity.h"
#include "os/barrier.h"
#include "os/fault.h"
#include "os/fork.h"
#include "os/futex.h"
#include "os/service_thread.h"
#include "os/signal_handlers.h"
#include "os/thread.h"
#include "os/thread_pointer.h"
#include "os/virtual_memory.h"

#endif
