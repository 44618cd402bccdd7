/* Nested interrupt masking, and the read-modify-write operations built on masking. The variables
 * here are accessed only while interrupts are masked. */
#include "base/assert.h"
#include "base/atomic.h"
#include "os/os.h"

static unsigned mask_depth;
static uintptr_t outermost_state; /* what weft_board_mask returned when `mask_depth` was 0 */

void weft_os_mask_interrupts(void)
{
    uintptr_t saved_state = weft_board_mask();
    if (mask_depth++)
        weft_board_unmask(saved_state);
    else
        outermost_state = saved_state;
}

void weft_os_unmask_interrupts(void)
{
    WEFT_ASSERT(mask_depth > 0);
    if (!--mask_depth)
        weft_board_unmask(outermost_state);
}

uintptr_t weft_os_update_masked(weft_masked_word *word, uintptr_t keep_mask, uintptr_t addend)
{
    uintptr_t saved_state = weft_board_mask();
    uintptr_t old_value = *word;
    *word = (old_value & keep_mask) + addend;
    weft_board_unmask(saved_state);
    return old_value;
}

bool weft_os_cas_masked(weft_masked_word *word, weft_masked_word *expected, uintptr_t value)
{
    uintptr_t saved_state = weft_board_mask();
    uintptr_t old_value = *word;
    bool is_match = old_value == *expected;
    if (is_match)
        *word = value;
    weft_board_unmask(saved_state);
    *expected = old_value;
    return is_match;
}
