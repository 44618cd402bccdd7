/* Detects functions that a compiler miscompiles with -fstack-clash-protection, which weft-cc
 * enables. Each function returns the reason for refusing, or null. */
#ifndef WEFT_CC_STACK_PROBE_BUGS_H
#define WEFT_CC_STACK_PROBE_BUGS_H

#include "statement.h"

/* `line` is from a function's machine IR. `block_count` basic blocks have begun before it. */
const char *find_clang_probe_bug(const char *line, size_t block_count);

const char *find_gcc_probe_bug(const cpu *cpu, function_body body);

#endif
