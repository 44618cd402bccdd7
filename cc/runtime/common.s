/* The routines that weft-cc adds to each object. The CPU's file follows this one, and defines:
 *
 *   weft.call_thunk   Jumps to a function that is split-stack code or has enough stack, and
 *                     otherwise to weft.split.
 *   weft.split        Calls a function on a new segment.
 *
 * The linker keeps one copy for each module, so that the return address is in the caller's module:
 * dlopen and dlsym depend on that. */
    .section .data.rel.ro.weft.personality,"awG",%progbits,weft.personality,comdat
    .weak weft.personality
    .hidden weft.personality
    .p2align 3
weft.personality:
    .quad weft_split_stack_personality

/* gdb lets a backtrace change stacks only in a frame named __morestack, so weft.split falls through
 * to that name. It stays local, since libgcc defines it too. */
.macro weft.begin_split
weft.split:
    .cfi_startproc
    .cfi_personality 0x9b, weft.personality
    nop
    .size weft.split, . - weft.split
__morestack:
.endm

    .section .text.weft.call_thunk,"axG",%progbits,weft.call_thunk,comdat
    .weak weft.call_thunk, weft.split
    .hidden weft.call_thunk, weft.split
    .type weft.call_thunk, %function
    .type weft.split, %function
    .type __morestack, %function
    .p2align 4
