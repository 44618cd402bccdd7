/* Bounds a function's stack use from its instructions. A compiler's own figure omits realignment,
 * pushed arguments, scalable vectors and inline assembly. */
#ifndef WEFT_CC_FRAME_ANALYSIS_H
#define WEFT_CC_FRAME_ANALYSIS_H

#include "statement.h"
#include "symbol_table.h"

typedef struct {
    size_t size;     /* the greatest depth of the stack pointer, plus what a call pushes */
    bool is_dynamic; /* the function also allocates amounts that are known only at run time */
    const char *refusal_reason; /* why there is no bound, or null */
} frame_bound;

/* In `table`, each label's symbol must have its statement_index. */
frame_bound measure_frame(const cpu *cpu, symbol_table *table, function_body body,
                          bool uses_alloca);

#endif
