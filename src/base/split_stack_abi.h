/* The constants that weft-cc and libweft-growable share. */
#ifndef WEFT_BASE_SPLIT_STACK_ABI_H
#define WEFT_BASE_SPLIT_STACK_ABI_H

/* The stack space guaranteed to a function with no stack check, and to one that uses alloca. */
#define WEFT_NON_SPLIT_STACK_SIZE 0x100000
#define WEFT_ALLOCA_STACK_SIZE 0x800000

#define WEFT_MAX_FRAME_SIZE 0x40000000

/* On every CPU, a segment has at least this many bytes below its limit. No check counts them. */
#define WEFT_MIN_SEGMENT_RED_ZONE 16

/* A call with more bytes of stack arguments has no argument size marker, like a non-split call. */
#define WEFT_MAX_MARKER_ARGUMENT_SIZE (254 * 16)

/* The offset in the thread descriptor that glibc reserves for the split-stack limit. */
#define WEFT_X86_64_LIMIT_SLOT 0x70

/* Set in a stack check's required size, which is otherwise even, as a hint that the function
 * recurses. */
#define WEFT_RECURSIVE_FLAG 1

#endif
