/* Annotations for valgrind and LeakSanitizer, which cannot infer how weft uses mapped memory. Both
 * are detected at run time. Without them, the calls have no effect. */
#ifndef WEFT_OS_MEMORY_CHECKERS_H
#define WEFT_OS_MEMORY_CHECKERS_H

#include "base/base.h"

bool weft_checker_is_valgrind_active(void);
bool weft_checker_is_leak_check_active(void);

/* For mapped memory that may hold the only pointer to a heap block. */
void weft_checker_add_roots(void *memory, size_t size);
void weft_checker_remove_roots(void *memory, size_t size);

/* Returns the `id` for weft_checker_unregister_stack. */
unsigned weft_checker_register_stack(weft_stack stack);
void weft_checker_unregister_stack(weft_stack stack, unsigned id);

/* Marks `stack`, which nothing runs on any more, as addressable and uninitialised. */
void weft_checker_reset_stack(weft_stack stack);

/* Bracket code that reads uninitialised stack slots on purpose. The second marks the `size` bytes
 * at `result` as initialised. */
void weft_checker_suppress_errors(void);
void weft_checker_restore_errors(void *result, size_t size);

#endif
