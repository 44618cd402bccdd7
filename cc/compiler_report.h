/* Reads the properties of each function that the assembly does not show from a compiler's dump. */
#ifndef WEFT_CC_COMPILER_REPORT_H
#define WEFT_CC_COMPILER_REPORT_H

#include "cpu.h"
#include "symbol_table.h"

/* `report` is from -fdump-tree-isel: each function's last GIMPLE. */
void read_gcc_report(symbol_table *table, const char *report);

/* `report` is the IR and the machine IR, from stopping after frames are laid out. */
void read_clang_report(symbol_table *table, const char *report, const cpu *cpu);

#endif
