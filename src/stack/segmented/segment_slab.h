/* The allocator of segments up to WEFT_MAX_SLAB_CLASS. */
#ifndef WEFT_STACK_SEGMENTED_SEGMENT_SLAB_H
#define WEFT_STACK_SEGMENTED_SEGMENT_SLAB_H

#include "stack/segmented/segment.h"

/* Returns a list of free segments linked by `parent`, or nullptr if there is no memory. */
[[nodiscard]] weft_segment *weft_segment_slab_alloc_batch(weft_segment_cache *cache,
                                                          unsigned size_class);

/* Returns `segment` to its slab if `cache` owns that. Otherwise pushes it to the owner's
 * `remote_free_list`, and returns true. */
bool weft_segment_slab_free(weft_segment_cache *cache, weft_segment *segment);

/* Unmaps every slab of `cache`, including segments that are still allocated. */
void weft_segment_slab_unmap_all(weft_segment_cache *cache);

#endif
