/* The state that rewriter.c, call_rewriter.c and safety_checks.c share. */
#ifndef WEFT_CC_REWRITER_STATE_H
#define WEFT_CC_REWRITER_STATE_H

#include "frame_analysis.h"
#include "linkage.h"

/* The function that is being rewritten. */
typedef struct {
    symbol *symbol; /* null outside any function */
    function_body body;
    frame_bound frame;
    size_t first_line, check_line; /* indexes in the output: its label, and its stack check */
    size_t reserved_size; /* stack for callees that run on its segment with no stack check */
    bool is_check_pending, is_slow_path_pending; /* until .cfi_startproc, and .cfi_endproc */
    bool is_recursive, has_known_returns_twice_call;
} function_state;

typedef struct {
    const cpu *cpu;
    const char *source_name;
    linkage linkage;
    const statement *statements;
    size_t statement_count;
    string_list output;
    string_list rtl; /* of the next instruction */
    unsigned function_count;
    const char *last_label; /* outside any function */
    bool is_in_repetition;  /* inside an assembler macro or loop */
    function_state function;
} rewriter;

#endif
