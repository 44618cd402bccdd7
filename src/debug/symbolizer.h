/* Prints code addresses as function names and source locations. */
#ifndef WEFT_DEBUG_SYMBOLIZER_H
#define WEFT_DEBUG_SYMBOLIZER_H

#include <stdint.h>
#include <stdio.h>

/* Prints a line for the function at `pc`, and one for each function that it is inlined into. Each
 * line starts with `prefix` if that is only indentation. Otherwise only the first does, and the
 * rest start with "inlined in". Needs the registry lock. */
void weft_print_frame(FILE *out, const char *prefix, uintptr_t pc);

#endif
