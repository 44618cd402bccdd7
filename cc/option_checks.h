/* Refuses command lines that weft-cc cannot build safely. Each function exits on a refusal. */
#ifndef WEFT_CC_OPTION_CHECKS_H
#define WEFT_CC_OPTION_CHECKS_H

#include "text.h"

/* `command` has its response files expanded. */
void refuse_unsupported_options(string_list command);
void refuse_overwriting_source(string_list command);

#endif
