#include "base/backoff.h"

#include "base/os_interface.h"

static constexpr unsigned MAX_YIELD_COUNT = 64;
static constexpr int64_t SLEEP_NANOSECONDS = 50'000;

void weft_detail_back_off(unsigned attempt)
{
    if (attempt < MAX_YIELD_COUNT)
        weft_os_yield_thread();
    else /* a yield never schedules a thread of lower real-time priority */
        weft_os_sleep_thread(SLEEP_NANOSECONDS);
}
