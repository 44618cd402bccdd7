#include "io/io_util.h"

#include "fiber/wait.h"
#include "io/retry_interval.h"

#include <weft/fiber.h>

int weft_get_ready_events(int fd, int events)
{
    struct pollfd entry = {.fd = fd, .events = (short)events};
    while (weft_sys_try_poll(&entry, 1) == -EINTR)
        continue;
    return entry.revents;
}

int weft_check_cancellation_and_yield(void)
{
    weft_op op;
    (void)weft_op_begin(&op); /* a failure is in op.status */
    return weft_detail_block(&op, weft_op_end(&op));
}

int weft_sleep_before_retry(int64_t *interval)
{
    *interval = weft_increase_retry_interval(*interval);
    return weft_sleep(*interval);
}
