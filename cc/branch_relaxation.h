/* A compiler selects short branches and narrow jump tables by the size of a function, which the
 * rewriter then increases. */
#ifndef WEFT_CC_BRANCH_RELAXATION_H
#define WEFT_CC_BRANCH_RELAXATION_H

#include "cpu.h"

/* Widens those that may be out of range, in the function that starts at index `first` and
 * ends with `lines`. */
void relax_branches(const cpu *cpu, string_list *lines, size_t first);

#endif
