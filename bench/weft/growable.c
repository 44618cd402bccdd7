/* The memory savings and call overhead of growable stacks. bench-inline runs the same code on
 * fixed-size stacks. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static weft_chan *chan;
static long parked_count;

static void *format_and_block(void *index)
{
    char text[64];
    snprintf(text, sizeof text, "fiber %ld", (long)index);
    parked_count++;
    long item;
    weft_chan_recv(chan, &item);
    return to_pointer(text[0]);
}

static void park_handlers(long count)
{
    chan = new_chan(0);
    for (long i = 0; i < count; i++)
        REQUIRE(weft_spawn(nullptr, format_and_block, to_pointer(i)) == 0);
    weft_yield();
    REQUIRE(parked_count == count);
}

static double bench_handlers_memory(long count)
{
    double before = get_memory_footprint();
    park_handlers(count);
    double bytes_per_fiber = (get_memory_footprint() - before) / (double)count;
    weft_chan_close(chan);
    return bytes_per_fiber;
}

static double bench_handlers_time(long count)
{
    int64_t start = weft_now();
    park_handlers(count);
    double ns_per_op = get_ns_per_op(start, count);
    weft_chan_close(chan);
    return ns_per_op;
}

NOINLINE static long use_large_frame(long value)
{
    volatile long frame[250];
    __asm__ volatile("" : : "r"(frame));
    frame[0] = value;
    return frame[0];
}

/* The callee's frame never fits in a new fiber's first segment. */
static void *call_large_frame(void *count)
{
    long sum = 0;
    for (long i = 0; i < (long)count; i++)
        sum += use_large_frame(i) - i + 1;
    return to_pointer(sum);
}

enum { CALL_COUNT = 20000000 };

static double time_in_new_fiber(weft_fn fn)
{
    weft_fiber *fiber;
    void *result;
    int64_t start = weft_now();
    REQUIRE(weft_spawn(&fiber, fn, to_pointer(CALL_COUNT)) == 0 && weft_join(fiber, &result) == 0);
    REQUIRE((long)result == CALL_COUNT);
    return get_ns_per_op(start, CALL_COUNT);
}

static double bench_stack_split(long)
{
    return time_in_new_fiber(call_large_frame);
}

#define LIBC_CALLER(name, bytes)                           \
    static void *name(void *count)                         \
    {                                                      \
        char text[bytes];                                  \
        long sum = 0;                                      \
        text[0] = '1', text[1] = '\0';                     \
        for (long i = 0; i < (long)count; i++) {           \
            __asm__ volatile("" : : "r"(text) : "memory"); \
            sum += strtol(text, nullptr, 10);              \
        }                                                  \
        return to_pointer(sum);                            \
    }

LIBC_CALLER(call_libc_from_small_frame, 16)
LIBC_CALLER(call_libc_from_large_frame, 60000)

static double bench_libc_call(long frame_size)
{
    return time_in_new_fiber(frame_size > 16 ? call_libc_from_large_frame
                                             : call_libc_from_small_frame);
}

static long compute_fibonacci(long index)
{
    return index < 2 ? index : compute_fibonacci(index - 1) + compute_fibonacci(index - 2);
}

static double bench_recursion(long index)
{
    long expected = 0;
    for (long i = 0, next = 1, sum; i < index; i++, expected = next, next = sum)
        sum = expected + next;
    int64_t start = weft_now();
    REQUIRE(compute_fibonacci(index) == expected);
    return get_elapsed_ms(start);
}

NOINLINE static int compare_longs(long left, long right)
{
    return (left > right) - (left < right);
}

static void quicksort(long *items, long count, int (*compare_fn)(long, long))
{
    if (count < 2)
        return;
    long pivot = items[count / 2];
    long low = 0;
    for (long high = count - 1;; low++, high--) {
        while (compare_fn(items[low], pivot) < 0)
            low++;
        while (compare_fn(items[high], pivot) > 0)
            high--;
        if (low >= high)
            break;
        long item = items[low];
        items[low] = items[high];
        items[high] = item;
    }
    quicksort(items, low, compare_fn);
    quicksort(items + low, count - low, compare_fn);
}

static double bench_pointer_calls(long count)
{
    static int (*volatile compare_fn)(long, long) = compare_longs;
    long *items = new_random_items(count);
    int64_t start = weft_now();
    quicksort(items, count, compare_fn);
    double elapsed_ms = get_elapsed_ms(start);
    check_sorted_and_free(items, count);
    return elapsed_ms;
}

const workload growable_workloads[] = {
    {"handlers_memory", bench_handlers_memory},
    {"handlers_time", bench_handlers_time},
    {"stack_split", bench_stack_split},
    {"libc_call", bench_libc_call},
    {"recursion", bench_recursion},
    {"pointer_calls", bench_pointer_calls},
    {nullptr, nullptr},
};
