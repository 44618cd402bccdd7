/* A stack split preserves the arguments and results of every kind of call. */
#include "stack_depth.h"

#include <alloca.h>
#include <complex.h>
#include <math.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <unistd.h>

/* Enlarges a frame so that it rarely fits in the rest of the current segment. */
#define PADDING                        \
    DECLARE_FRAME_ARRAY(padding, 900); \
    padding[0] = padding[899] = 0

NOINLINE static long sum_weighted(long a, long b, long c, long d, long e, long f, long g, long h,
                                  long i, long j)
{
    PADDING;
    return non_split_sum_weighted(a, b, c, d, e, f, g, h, i, j) + padding[0];
}

NOINLINE static long sum_weighted_by_tail_call(long a, long b, long c, long d, long e, long f,
                                               long g, long h, long i, long j)
{
    static ten_argument_fn *volatile next = sum_weighted;
    return next(a, b, c, d, e, f, g, h, i, j);
}

NOINLINE static long sum_weighted_in_huge_frame(long a, long b, long c, long d, long e, long f,
                                                long g, long h, long i, long j)
{
    DECLARE_FRAME_ARRAY(frame, 3 << 20);
    frame[0] = 0;
    return sum_weighted(a, b, c, d, e, f, g, h, i, j) + frame[0];
}

NOINLINE static double sum_weighted_varargs(int count, ...)
{
    PADDING;
    va_list list;
    va_start(list, count);
    double sum = padding[0];
    for (int i = 1; i <= count; i++)
        sum += i * (i % 2 ? va_arg(list, double) : (double)va_arg(list, long));
    va_end(list);
    return sum;
}

NOINLINE static long sum_large_struct(large_struct value)
{
    PADDING;
    return non_split_sum_large_struct(value) + padding[0];
}

static void *pass_arguments(void *unused)
{
    static ten_argument_fn *volatile const pointers[] = {sum_weighted, sum_weighted_by_tail_call,
                                                         non_split_sum_weighted};
    static volatile long one = 1;
    CHECK_EQ(sum_weighted(one, 2, 3, 4, 5, 6, 7, 8, 9 * one, 10 * one), 385);
    for (int i = 0; i < 3; i++)
        CHECK_EQ(pointers[i](1, 2, 3, 4, 5, 6, 7, 8, 9, 10), 385);
    CHECK_EQ(non_split_call_with_ten_arguments(sum_weighted), 385);
    CHECK(sum_weighted_varargs(20, 1., 2L, 3., 4L, 5., 6L, 7., 8L, 9., 10L, 11., 12L, 13., 14L, 15.,
                               16L, 17., 18L, 19., 20L) == 2870);
    char text[80];
    snprintf(text, sizeof text, "%d %d %d %d %d %d %d %d %.1f %.1Lf %s", 1, 2, 3, 4, 5, 6, 7, 8,
             9.5, 10.5L, "end");
    CHECK(strcmp(text, "1 2 3 4 5 6 7 8 9.5 10.5 end") == 0);
    return unused;
}

static void *pass_large_struct(void *unused)
{
    static large_struct value;
    for (long i = 0; i < 700; i++)
        value.words[i] = i + 1;
    CHECK_EQ(sum_large_struct(value), 700L * 701 * 1401 / 6);
    return unused;
}

FIBER_TEST(split_copies_stack_arguments_and_varargs)
{
    check_at_every_depth(pass_arguments, 0);
    check_at_every_depth(pass_large_struct, 0);
    CHECK_EQ(non_split_call_with_ten_arguments(sum_weighted_in_huge_frame), 385);
}

typedef struct {
    double a, b;
} pair;

#define DEFINE_DOUBLING_FUNCTION(name, type) \
    NOINLINE static type name(type value)    \
    {                                        \
        PADDING;                             \
        return value + value;                \
    }

DEFINE_DOUBLING_FUNCTION(double_long_double, long double)
DEFINE_DOUBLING_FUNCTION(double_int128, __int128)
DEFINE_DOUBLING_FUNCTION(double_complex, double complex)

NOINLINE static pair swap_pair(pair value)
{
    PADDING;
    return (pair){value.b, value.a};
}

static void *return_results(void *unused)
{
    static volatile double half = 0.5;
    errno = EDOM;
    CHECK(double_long_double(half) == 1);
    CHECK(double_int128((__int128)(half * 2) << 70) >> 71 == 1);
    CHECK(double_complex(half + 3 * half * I) == 1 + 3 * I);
    pair result = swap_pair((pair){half, 2 * half});
    CHECK(result.a == 1 && result.b == half);
    CHECK(fmal(half, 4, 1) == 3 && pow(4, half) == 2);
    CHECK_EQ(errno, EDOM);
    return unused;
}

FIBER_TEST(split_preserves_results_and_errno)
{
    check_at_every_depth(return_results, 0);
}

#ifdef __x86_64__
typedef double double_vector __attribute__((vector_size(32)));
#define VECTOR_TARGET __attribute__((target("avx")))
#else
typedef double double_vector __attribute__((vector_size(16)));
#define VECTOR_TARGET
#endif

/* Each level needs a segment that has to be mapped, and the last ones are unmapped on return. */
VECTOR_TARGET NOINLINE static double_vector sum_vectors_recursively(double_vector value, int levels)
{
    DECLARE_FRAME_ARRAY(frame, 5 << 20);
    frame[0] = 0;
    return levels ? sum_vectors_recursively(value, levels - 1) + frame[0] + value : value;
}

VECTOR_TARGET static void check_vector_sum(void)
{
    static volatile double_vector start;
    int count = sizeof start / sizeof start[0];
    for (int i = 0; i < count; i++)
        start[i] = i + 1;
    double_vector sum = sum_vectors_recursively(start, 4);
    for (int i = 0; i < count; i++)
        CHECK(sum[i] == 5 * (i + 1));
}

FIBER_TEST(mapping_a_segment_preserves_vector_registers)
{
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx"))
        skip("this CPU has no AVX");
#endif
    check_vector_sum();
}

static void *align_locals(void *unused)
{
    _Alignas(256) volatile char local[300];
    for (size_t i = 0; i < sizeof local; i++)
        local[i] = 1;
    volatile uintptr_t address = (uintptr_t)local;
    CHECK_EQ(address % 256, 0);
    return unused;
}

FIBER_TEST(overaligned_frame_fits_in_segment)
{
    check_at_every_depth(align_locals, 0);
}

static void *fill_array(void *size)
{
    size_t count = size ? (size_t)size : 5000;
    char array[count];
    char *alloca_buffer = alloca(count);
    memset(array, 1, count);
    memset(alloca_buffer, 2, count);
    weft_yield();
    CHECK(use_stack(as_pointer(20)) == as_pointer(20));
    return as_pointer(array[0] + array[count - 1] + alloca_buffer[0] + alloca_buffer[count - 1]);
}

FIBER_TEST(alloca_and_variable_length_arrays_get_stack_space)
{
    check_at_every_depth(fill_array, 6);
    weft_fiber *other = spawn(fill_array, as_pointer(3 << 20));
    CHECK_EQ(fill_array(as_pointer(3 << 20)), 6);
    CHECK_EQ(join(other), 6);
}

static void *fill_stack_in_non_split_code(void *unused)
{
    (void)unused;
    static long (*volatile pointer)(long) = non_split_fill_stack;
    return as_pointer(non_split_fill_stack(2000) + pointer(2000));
}

static void *fill_900_kb_in_non_split_code(void *unused)
{
    (void)unused;
    return as_pointer(non_split_fill_stack(900000));
}

FIBER_TEST(non_split_code_gets_one_mebibyte_of_stack)
{
    check_at_every_depth(fill_stack_in_non_split_code, 4000);
    for (long depth = 1; depth < (is_torture_enabled() ? 3000 : 300000); depth += depth / 2 + 1)
        CHECK_EQ(call_at_depth(depth, fill_900_kb_in_non_split_code, nullptr), 900000);
}

static int yield_and_compare(const void *left, const void *right)
{
    weft_yield();
    CHECK(use_stack(as_pointer(3)) == as_pointer(3));
    return *(const int *)left - *(const int *)right;
}

static void *sort_numbers(void *seed)
{
    int numbers[20];
    for (int i = 0; i < 20; i++)
        numbers[i] = (i * 7 + (int)(long)seed) % 20;
    qsort(numbers, 20, sizeof numbers[0], yield_and_compare);
    for (int i = 0; i < 20; i++)
        CHECK_EQ(numbers[i], i);
    return as_pointer(1);
}

PARALLEL_TEST(callback_from_non_split_code_can_block_and_split)
{
    CHECK_EQ(spawn_and_sum(30, sort_numbers), 30);
    CHECK_EQ(non_split_call(use_multiple_segments, nullptr), 1);
}

static weft_chan *chan;

static void *receive_in_non_split_code(void *unused)
{
    (void)unused;
    return as_pointer(non_split_receive(chan, use_stack));
}

PARALLEL_TEST(non_split_code_and_fixed_stacks_share_scheduler)
{
    CHECK_OK(weft_chan_new(&chan, sizeof(long), 0));
    weft_fiber *fibers[9];
    for (int i = 0; i < 9; i++)
        CHECK_OK(weft_spawn_with(&fibers[i], &(weft_attr){.stack_size = i % 3 == 1 ? 4 << 20 : 0},
                                 i % 3 == 2 ? non_split_run_fiber : receive_in_non_split_code,
                                 nullptr));
    for (int i = 0; i < 6; i++)
        CHECK_OK(weft_chan_send(chan, &(long){2500}));
    for (int i = 0; i < 9; i++)
        CHECK_EQ(join(fibers[i]), i % 3 == 2 ? 100000 : 2500);
    weft_chan_free(chan);
}

FIBER_TEST(non_split_code_can_switch_to_own_stack)
{
    for (int uses_bare_switch = 0; uses_bare_switch < 2; uses_bare_switch++) {
        CHECK_EQ(non_split_call_on_own_stack(use_stack, as_pointer(500), uses_bare_switch), 500);
        CHECK_EQ(use_multiple_segments(nullptr), 1);
    }
}

static void *run_inner_scheduler(void *unused)
{
    void *result;
    CHECK_OK(weft_run(&(weft_config){.workers = 2}, use_stack, as_pointer(50), &result));
    CHECK_EQ(result, 50);
    CHECK_EQ(use_stack(as_pointer(50)), 50);
    return unused;
}

FIBER_TEST(fiber_can_run_nested_scheduler)
{
    for (long depth = 0; depth < 12; depth++)
        call_at_depth(depth, run_inner_scheduler, nullptr);
}

FIBER_TEST(vfork_preserves_parent_stack)
{
    pid_t child = vfork(); /* NOLINT(*.insecureAPI.vfork,bugprone-unsafe-functions) */
    if (!child)
        _exit((int)(long)use_stack(as_pointer(9))); /* NOLINT(clang-analyzer-unix.Vfork) */
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(WEXITSTATUS(status), 9);
}

/* The argument size markers after this many calls put the targets of short branches and byte-sized
 * jump tables out of range. */
/* clang-format off */
#define TIMES_4(text) text text text text
#define CALLS_64 TIMES_4(TIMES_4(TIMES_4(sum += (long)return_argument(as_pointer(sum & 1)) + 1;)))
#define CASE(n)                                      \
    case n:                                          \
        sum += (long)return_argument(as_pointer((n) + 1));      \
        sum ^= (long)return_argument(as_pointer(2 * (n) + 2));  \
        return sum + (n);

NOINLINE static long dispatch(unsigned choice, long sum)
{
    switch (choice) {
    CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10) CASE(11)
    default:
        return -1;
    }
}
/* clang-format on */

NOINLINE static long branch_far(long sum)
{
    if (sum & 16) {
        TIMES_4(TIMES_4(CALLS_64)) TIMES_4(CALLS_64) CALLS_64 CALLS_64
    }
    return (long)return_argument(as_pointer(sum));
}

FIBER_TEST(markers_keep_branches_and_jump_tables_in_range)
{
    static volatile long zero;
    for (long i = 0; i < 12; i++)
        CHECK_EQ(dispatch((unsigned)(i + zero), zero), ((i + 1) ^ (2 * i + 2)) + i);
    CHECK_EQ(branch_far(zero + 3), 3);
    CHECK_EQ(branch_far(zero + 17), 17 + 2 * 22 * 64);
}

NOINLINE static long count_leaves(long depth)
{
    DECLARE_FRAME_ARRAY(frame, 200);
    frame[0] = 1;
    return depth ? count_leaves(depth - 1) + count_leaves(depth - 1) * frame[0] : 1;
}

static void *count_splits(void *depth)
{
    CHECK_EQ(count_leaves((long)depth), 1L << (long)depth);
    return as_pointer(weft_detail_get_segment_cache()->split_count);
}

/* At one of these depths, a segment ends just above the leaves. */
FIBER_TEST(call_tree_avoids_hot_split_at_leaves)
{
    if (is_torture_enabled() || is_under_valgrind())
        skip("every call splits in torture mode, and none under valgrind");
    for (long depth = 1; depth <= 21; depth++)
        CHECK(join(spawn(count_splits, as_pointer(depth))) < 2000);
}

NOINLINE static long allocate_after_recursing(long depth, size_t size)
{
    void *filler = __builtin_alloca(size * 20000); /* forces the next call to split */
    __asm__ volatile("" : : "r"(filler));
    long callee_result = depth ? allocate_after_recursing(depth - 1, size) : 0;
    volatile char *first = __builtin_alloca(size);
    for (size_t i = 0; i < size; i++)
        first[i] = 1;
    volatile char *second = __builtin_alloca(size);
    *second = 0;
    for (size_t i = 0; i < size; i++)
        callee_result += first[i];
    return callee_result + *second;
}

/* On some CPUs each alloca is checked against the stack limit, which must then not be raised. */
FIBER_TEST(alloca_is_intact_after_hot_split)
{
    static volatile size_t size = 256;
    for (int round = 0; round < 2; round++) { /* mapping a segment resets split_count */
        weft_detail_get_segment_cache()->split_count = 1 << 20;
        CHECK_EQ(allocate_after_recursing(3, size), 4 * size);
    }
}
