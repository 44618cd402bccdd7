#include "non_split.h"

#include <ucontext.h>

long non_split_sum_weighted(long a, long b, long c, long d, long e, long f, long g, long h, long i,
                            long j)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j;
}

long non_split_sum_large_struct(large_struct value)
{
    long sum = 0;
    for (long i = 0; i < 700; i++)
        sum += (i + 1) * value.words[i];
    return sum;
}

long non_split_fill_stack(long bytes)
{
    volatile char frame[1000];
    __asm__ volatile("" : : "r"(frame));
    long sum = 0;
    for (size_t i = 0; i < sizeof frame; i++)
        frame[i] = 1;
    if (bytes > 1000)
        sum = non_split_fill_stack(bytes - 1000);
    for (size_t i = 0; i < sizeof frame; i++)
        sum += frame[i];
    return sum;
}

long non_split_call(weft_fn fn, void *arg)
{
    volatile long result = (long)fn(arg);
    return result;
}

long non_split_call_with_ten_arguments(ten_argument_fn *fn)
{
    return fn(1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
}

long non_split_call_with_setjmp(weft_fn fn, weft_fn continuation)
{
    jmp_buf jump_buffer;
    if (!setjmp(jump_buffer))
        fn(jump_buffer);
    return (long)continuation(nullptr);
}

void non_split_longjmp(jmp_buf jump_buffer, int value)
{
    longjmp(jump_buffer, value);
}

long non_split_receive(weft_chan *chan, weft_fn continuation)
{
    long item;
    CHECK_OK(weft_chan_recv(chan, &item));
    weft_yield();
    return non_split_call(continuation, as_pointer(item));
}

void *non_split_run_fiber(void *unused)
{
    (void)unused;
    weft_yield();
    return as_pointer(non_split_fill_stack(100000));
}

static struct {
    weft_fn fn;
    void *value;
    weft_context caller_context, callee_context;
} foreign_call;

static void run_foreign_call(void)
{
    foreign_call.value = foreign_call.fn(foreign_call.value);
}

static void run_foreign_call_and_switch_back(void *unused)
{
    (void)unused;
    run_foreign_call();
    weft_context_switch_bare(&foreign_call.callee_context, &foreign_call.caller_context);
}

long non_split_call_on_own_stack(weft_fn fn, void *arg, bool uses_bare_switch)
{
    static char static_stack[1 << 20]; /* below every segment */
    foreign_call.fn = fn;
    foreign_call.value = arg;
    if (uses_bare_switch) {
        weft_context_make(&foreign_call.callee_context,
                          (weft_stack){static_stack, sizeof static_stack},
                          run_foreign_call_and_switch_back, nullptr);
        weft_context_switch_bare(&foreign_call.caller_context, &foreign_call.callee_context);
    } else {
        ucontext_t caller_context, callee_context;
        CHECK_OK(getcontext(&callee_context));
        callee_context.uc_stack = (stack_t){.ss_sp = static_stack, .ss_size = sizeof static_stack};
        callee_context.uc_link = &caller_context;
        makecontext(&callee_context, run_foreign_call, 0);
        CHECK_OK(swapcontext(&caller_context, &callee_context));
    }
    return (long)foreign_call.value;
}

static void (*inner_handler)(int);

static void handle_signal(int number)
{
    CHECK_EQ(non_split_fill_stack(20000), 20000);
    inner_handler(number);
}

void non_split_install_handler(int number, void (*fn)(int))
{
    inner_handler = fn;
    CHECK(signal(number, handle_signal) != SIG_ERR);
}
