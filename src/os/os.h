/* The contract between weft and the system beneath it. Its headers name no type of any one system.
 * A call that can fail returns a negative errno value, or a null pointer.
 *
 *   every system   clock.h, memory.h, and the calls in base/os_interface.h
 *   hosted         also the headers that hosted.h lists; linux/ implements them
 *   firmware       also baremetal/baremetal.h, on top of the board's calls in <weft/firmware.h>
 *
 * syscall.h is specific to Linux, and is not part of the contract. */
#ifndef WEFT_OS_OS_H
#define WEFT_OS_OS_H

#include "base/backoff.h"
#include "base/os_interface.h"
#include "os/clock.h"
#include "os/memory.h"

#if WEFT_FIRMWARE
#include "os/baremetal/baremetal.h"
#else
#include "os/hosted.h"
#endif

/* Whether the system lets the calling thread run on `stack`, which the program allocated. */
#ifndef weft_os_is_valid_stack
#define weft_os_is_valid_stack(stack) true
#endif

#endif
