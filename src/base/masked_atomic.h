/* The atomics of firmware, where only interrupt handlers run concurrently. Not every core has
 * atomic read-modify-write instructions, so those operations mask interrupts. Masking is also a
 * compiler barrier. */
#ifndef WEFT_BASE_MASKED_ATOMIC_H
#define WEFT_BASE_MASKED_ATOMIC_H

#include "base/os_interface.h"

#define weft_signal_fence(order) __atomic_signal_fence(__ATOMIC_##order)
#define weft_load(word, order)                                   \
    __extension__({                                              \
        auto loaded = *(const volatile typeof(*(word)) *)(word); \
        weft_signal_fence(order);                                \
        loaded;                                                  \
    })
#define weft_store(word, value, order) \
    (weft_signal_fence(order), (void)(*(volatile typeof(*(word)) *)(word) = (value)))

/* Fails to compile unless `*word` is pointer-sized. */
#define weft_cast_to_word(word) \
    ((void)sizeof(char[sizeof *(word) == sizeof(uintptr_t) ? 1 : -1]), (weft_masked_word *)(word))
#define weft_exchange(word, value, order) weft_os_update_masked(weft_cast_to_word(word), 0, value)
#define weft_fetch_add(word, value, order) \
    weft_os_update_masked(weft_cast_to_word(word), UINTPTR_MAX, value)
#define weft_fetch_sub(word, value, order) weft_fetch_add(word, -(uintptr_t)(value), order)
#define weft_fetch_or(word, value, order) \
    weft_os_update_masked(weft_cast_to_word(word), ~(uintptr_t)(value), value)
#define weft_fetch_and(word, value, order) weft_os_update_masked(weft_cast_to_word(word), value, 0)
#define weft_cas(word, expected, value, order) \
    weft_os_cas_masked(weft_cast_to_word(word), weft_cast_to_word(expected), value)

#endif
