/* The only file that names the compiler's atomics, so that firmware or a model checker can replace
 * them. Code that firmware builds applies read-modify-write operations only to `unsigned` and
 * pointer-sized words. `order` is one of RELAXED, ACQUIRE, RELEASE, ACQ_REL and SEQ_CST. */
#ifndef WEFT_BASE_ATOMIC_H
#define WEFT_BASE_ATOMIC_H

#include "base/base.h"

#if WEFT_FIRMWARE
#include "base/masked_atomic.h"
#else
#define weft_load(word, order) __atomic_load_n(word, __ATOMIC_##order)
#define weft_store(word, value, order) __atomic_store_n(word, value, __ATOMIC_##order)
#define weft_exchange(word, value, order) __atomic_exchange_n(word, value, __ATOMIC_##order)
#define weft_fetch_add(word, value, order) __atomic_fetch_add(word, value, __ATOMIC_##order)
#define weft_fetch_sub(word, value, order) __atomic_fetch_sub(word, value, __ATOMIC_##order)
#define weft_fetch_or(word, value, order) __atomic_fetch_or(word, value, __ATOMIC_##order)
#define weft_fetch_and(word, value, order) __atomic_fetch_and(word, value, __ATOMIC_##order)

/* A strong compare-and-swap. On failure it is relaxed, and updates `*expected`. */
#define weft_cas(word, expected, value, order) \
    __atomic_compare_exchange_n(word, expected, value, false, __ATOMIC_##order, __ATOMIC_RELAXED)
#endif

#define weft_compiler_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* Adds `amount` to a word that any thread reads, but only one thread at a time writes. */
#define weft_add_single_writer(word, amount, order) \
    weft_store(word, weft_load(word, RELAXED) + (amount), order)

#endif
