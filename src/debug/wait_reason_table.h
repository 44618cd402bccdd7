/* How reports and tools/weft-gdb.py print each weft_wait_reason: a text, and then a subject. */
#ifndef WEFT_DEBUG_WAIT_REASON_TABLE_H
#define WEFT_DEBUG_WAIT_REASON_TABLE_H

#include "fiber/wait_reason.h"

typedef enum : unsigned char {
    WEFT_SUBJECT_NONE,
    WEFT_SUBJECT_FIBER,   /* `op->object`, printed as an id and a name */
    WEFT_SUBJECT_ADDRESS, /* `op->object` */
    WEFT_SUBJECT_MUTEX,   /* `op->object`, printed as an address and an owner */
    WEFT_SUBJECT_FD,      /* `op->fd` */
} weft_subject_kind;

typedef struct {
    const char *text;
    weft_subject_kind subject_kind;
} weft_wait_description;

WEFT_API extern const weft_wait_description weft_debug_wait_reasons[WEFT_WAIT_REASON_COUNT];

#endif
