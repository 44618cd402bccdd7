/* Functions that are compiled without weft-cc, as a third-party library is. */
#ifndef NON_SPLIT_H
#define NON_SPLIT_H

#include "harness.h"

#include <setjmp.h>

WEFT_BEGIN_DECLS

typedef struct {
    long words[700];
} large_struct;

typedef long ten_argument_fn(long, long, long, long, long, long, long, long, long, long);

/* Each returns the sum of its values, each multiplied by its 1-based index. */
ten_argument_fn non_split_sum_weighted;
long non_split_sum_large_struct(large_struct value);

/* Sets `bytes` bytes of stack to 1, and returns their sum. */
long non_split_fill_stack(long bytes);

long non_split_call(weft_fn fn, void *arg);
long non_split_call_with_ten_arguments(ten_argument_fn *fn);

/* Calls setjmp and then `fn(jump_buffer)`. After a longjmp, returns `continuation(NULL)`. */
long non_split_call_with_setjmp(weft_fn fn, weft_fn continuation);
WEFT_NORETURN void non_split_longjmp(jmp_buf jump_buffer, int value);

/* Receives a long through the inline calls, yields, and returns `continuation(item)`. */
long non_split_receive(weft_chan *chan, weft_fn continuation);

/* A fiber's entry function. Yields, and returns non_split_fill_stack(100000). */
void *non_split_run_fiber(void *unused);

/* Runs `fn(arg)` on a stack of its own, by swapcontext or by weft_context_switch_bare. */
long non_split_call_on_own_stack(weft_fn fn, void *arg, bool uses_bare_switch);

/* Installs a signal handler that uses 20 KB of stack and then calls `fn`. */
void non_split_install_handler(int number, void (*fn)(int));

WEFT_END_DECLS

#endif
