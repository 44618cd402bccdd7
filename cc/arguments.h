/* Command lines: parsing them from text, and searching them. */
#ifndef WEFT_CC_ARGUMENTS_H
#define WEFT_CC_ARGUMENTS_H

#include "text.h"

/* Splits `*text` in place as gcc does, with quotes and backslashes, up to the first newline that is
 * not quoted. Advances `*text` past that newline. */
string_list parse_command_line(char **text);

typedef struct {
    string_list arguments;
    bool has_consumed_pipe; /* a response file was a pipe, so no other process can read it again */
} expanded_command;

/* Replaces each @FILE with the arguments in it, recursively. */
expanded_command expand_response_files(string_list arguments);

/* The index of the last argument that matches `patterns`. 0, the program's index, if none does. */
size_t find_argument(string_list command, const char *patterns);

/* The argument after the last one that equals `option`, or "". */
const char *get_option_value(string_list command, const char *option);

#endif
