/* The memory mappings behind the stack pool. Each call takes the global lock. */
#ifndef WEFT_STACK_STACK_MAPPING_H
#define WEFT_STACK_STACK_MAPPING_H

#include "base/base.h"

/* Returns the base of a stack of `size` bytes, or nullptr if it cannot be mapped. */
[[nodiscard]] void *weft_stack_mapping_alloc(size_t size);

/* Returns false if `stack` is not currently allocated. */
[[nodiscard]] bool weft_stack_mapping_free(weft_stack stack);

/* Returns the memory of every free stack to the system. */
void weft_stack_mapping_trim(void);

#endif
