/* A bucket of a hash table that is keyed by descriptor or address. A zeroed bucket is empty. */
#ifndef WEFT_HOOKS_HASH_BUCKET_H
#define WEFT_HOOKS_HASH_BUCKET_H

#include "base/atomic.h"
#include "base/list.h"
#include "base/spinlock.h"

typedef struct {
    weft_spinlock lock;
    unsigned count; /* written under `lock`, and read atomically without it */
    weft_list entries;
} weft_bucket;

/* Needs no lock. */
static inline bool weft_bucket_is_empty(const weft_bucket *bucket)
{
    return !weft_load(&bucket->count, RELAXED);
}

static inline void weft_bucket_add(weft_bucket *bucket, weft_link *link)
{
    weft_assert_locked(&bucket->lock);
    weft_list_push_back(&bucket->entries, link);
    weft_add_single_writer(&bucket->count, 1, RELAXED);
}

static inline void weft_bucket_remove(weft_bucket *bucket, weft_link *link)
{
    weft_assert_locked(&bucket->lock);
    WEFT_ASSERT(!weft_bucket_is_empty(bucket));
    weft_list_remove(&bucket->entries, link);
    weft_add_single_writer(&bucket->count, -1U, RELAXED);
}

#endif
