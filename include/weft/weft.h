/* weft: stackful fibers for C. This header includes the other public headers that apply to the
 * target, except <weft/tls.h>, which belongs to a separate library. The I/O headers require a
 * hosted Linux build, and <weft/firmware.h> is included only on firmware. */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <weft/chan.h>
#include <weft/clock.h>
#include <weft/context.h>
#include <weft/coro.h>
#include <weft/debug.h>
#include <weft/error.h>
#include <weft/fiber.h>
#include <weft/local.h>
#include <weft/metrics.h>
#include <weft/scheduler.h>
#include <weft/scope.h>
#include <weft/sync.h>
#include <weft/task.h>

#if WEFT_FIRMWARE
#include <weft/firmware.h>
#elif __STDC_HOSTED__
#include <weft/file.h>
#include <weft/io.h>
#include <weft/net.h>
#include <weft/process.h>
#include <weft/reader.h>
#endif

#endif
