/* A switch preserves every class of register. Both contexts keep more values live than there are
 * registers, so each overwrites any register that the other did not save.
 * toolchain/registers.sh builds this with many compilers and flags. */
#include "harness.h"

#include <alloca.h>

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
#endif

/* The scripts define these to test an extension, whether or not a flag also enables it. */
#ifdef TEST_SME
#include <arm_sme.h>
#endif
#ifdef TEST_RISCV_VECTOR
#include <riscv_vector.h>
#endif

static weft_context contexts[2];
static void (*test_body)(int context_index);
static bool is_finished[2];

#define SWITCH(context_index) \
    weft_context_switch_bare(&contexts[context_index], &contexts[!(context_index)])

static void run_second_context(void *unused)
{
    (void)unused;
    test_body(1);
    is_finished[1] = true;
    weft_context_exit(&contexts[0]);
}

/* `body` must switch exactly once. */
static void run_in_both_contexts(void (*body)(int context_index))
{
    weft_stack stack;
    CHECK_OK(weft_stack_alloc(&stack, 0));
    test_body = body;
    is_finished[1] = false;
    weft_context_make(&contexts[1], stack, run_second_context, nullptr);
    body(0);
    SWITCH(0);
    CHECK(is_finished[1]);
    weft_stack_free(stack);
}

#define REPEAT_8(step, n) \
    step(n##0) step(n##1) step(n##2) step(n##3) step(n##4) step(n##5) step(n##6) step(n##7)
#define REPEAT_32(step) REPEAT_8(step, 1) REPEAT_8(step, 2) REPEAT_8(step, 3) REPEAT_8(step, 4)

/* The values are read from volatile memory, so the compiler cannot rematerialize them. */
#define FILL(n) sources[context_index][n] = zero + (context_index ? -(n) : (n));
#define READ(n) value_type value##n = sources[context_index][n];
#define VERIFY(n) results[context_index][n] = value##n;

#define DEFINE_PRESERVATION_CHECK(name, type, get_value)                                         \
    static void name(int context_index)                                                          \
    {                                                                                            \
        typedef type value_type;                                                                 \
        static volatile value_type sources[2][48], results[2][48];                               \
        value_type zero = {0};                                                                   \
        REPEAT_32(FILL)                                                                          \
        REPEAT_32(READ)                                                                          \
        SWITCH(context_index);                                                                   \
        REPEAT_32(VERIFY)                                                                        \
        for (int i = 0; i < 48; i++)                                                             \
            CHECK(get_value(results[context_index][i]) == get_value(sources[context_index][i])); \
    }

#define SCALAR_VALUE(value) (value)
#define LAST_LANE(value) (value)[sizeof(value) / sizeof(int) - 1]

#if defined(__AVX512F__)
typedef int vector __attribute__((vector_size(64)));
#elif defined(__AVX2__)
typedef int vector __attribute__((vector_size(32)));
#else
typedef int vector __attribute__((vector_size(16)));
#endif

DEFINE_PRESERVATION_CHECK(check_integers_preserved, long, SCALAR_VALUE)
DEFINE_PRESERVATION_CHECK(check_doubles_preserved, double, SCALAR_VALUE)
DEFINE_PRESERVATION_CHECK(check_long_doubles_preserved, long double, SCALAR_VALUE)
DEFINE_PRESERVATION_CHECK(check_vectors_preserved, vector, LAST_LANE)

/* An over-aligned local beside alloca makes clang address the frame through a base register. */
static void check_realigned_frame_preserved(int context_index)
{
    _Alignas(128) volatile long aligned[4] = {context_index + 10};
    volatile size_t size = 100 + 300 * (size_t)context_index;
    volatile char *dynamic = alloca(size);
    dynamic[0] = (char)(context_index + 20);
    SWITCH(context_index);
    CHECK_EQ(aligned[0], context_index + 10);
    CHECK_EQ(dynamic[0], context_index + 20);
    CHECK_EQ((uintptr_t)aligned % 128, 0);
}

#ifdef __ARM_FEATURE_SVE
static void check_scalable_vectors_preserved(int context_index)
{
    volatile int seed = context_index + 2;
    svint32_t numbers = svindex_s32(seed, 0);
    svbool_t lanes = svwhilelt_b32_s32(0, seed);
    __asm__ volatile("" : "+w"(numbers), "+Upa"(lanes));
    SWITCH(context_index);
    __asm__ volatile("" : "+w"(numbers), "+Upa"(lanes));
    CHECK_EQ(svaddv_s32(lanes, numbers), (context_index + 2) * (context_index + 2));
}
#endif

#ifdef TEST_SME
#define WITH_SME __attribute__((target("+sve2+sme"), noinline))

enum { MAX_SLICE_BYTES = 256 };

WITH_SME static void fill_za(int context_index) __arm_out("za")
{
    unsigned char slice[MAX_SLICE_BYTES];
    for (unsigned index = 0; index < svcntsb(); index++) {
        memset(slice, (int)index + context_index + 1, sizeof slice);
        svldr_za(index, slice);
    }
}

WITH_SME static void check_za(int context_index) __arm_in("za")
{
    unsigned char slice[MAX_SLICE_BYTES];
    for (unsigned index = 0; index < svcntsb(); index++) {
        svstr_za(index, slice);
        CHECK_EQ(slice[svcntsb() - 1], (unsigned char)(index + context_index + 1));
    }
}

__arm_new("za") WITH_SME static void check_za_preserved(int context_index)
{
    fill_za(context_index);
    SWITCH(context_index);
    check_za(context_index);
}

/* Called through a pointer, so that the caller defers saving ZA. */
static void (*volatile private_za_callee)(int context_index);

__arm_new("za") WITH_SME static void check_za_preserved_across_callee(int context_index)
{
    fill_za(context_index);
    private_za_callee(context_index);
    check_za(context_index);
}

static void switch_once(int context_index)
{
    SWITCH(context_index);
}

static void exit_context(int context_index)
{
    weft_context_exit(&contexts[!context_index]);
}

static void exit_with_deferred_save(void *unused)
{
    (void)unused;
    private_za_callee = exit_context;
    check_za_preserved_across_callee(1);
}

static void throw_error(int context_index)
{
    weft_throw(-EIO - context_index);
}

static void *throw_with_deferred_save(void *unused)
{
    private_za_callee = throw_error;
    check_za_preserved_across_callee(0);
    return unused;
}

/* A deferred save that outlived its frame would later write to a stack that is in other use. */
static void check_no_deferred_save(void)
{
    uintptr_t tpidr2;
    __asm__ volatile("mrs %0, s3_3_c13_c0_5" : "=r"(tpidr2));
    CHECK_EQ(tpidr2, 0);
}

/* gcc refuses to inline a switch into a streaming function. */
#if defined(__clang__) || defined(WEFT_NO_INLINE)
#define TEST_STREAMING

__arm_locally_streaming WITH_SME static void switch_while_streaming(int context_index)
{
    static volatile int seed = 7;
    svint32_t numbers = svindex_s32(seed, 1);
    __asm__ volatile("" : "+w"(numbers));
    SWITCH(context_index);
    __asm__ volatile("" : "+w"(numbers));
    CHECK_EQ(svmaxv_s32(svptrue_b32(), numbers), seed + svcntsw() - 1);
}

static void check_streaming_mode_preserved(int context_index)
{
    uint64_t svcr;
    __asm__ volatile("mrs %0, s3_3_c4_c2_2" : "=r"(svcr));
    CHECK_EQ(svcr, 0);
    switch_while_streaming(context_index);
}
#endif

static void check_sme(void)
{
    run_in_both_contexts(check_za_preserved);
    private_za_callee = switch_once;
    run_in_both_contexts(check_za_preserved_across_callee);
#ifdef TEST_STREAMING
    run_in_both_contexts(check_streaming_mode_preserved);
#endif

    weft_stack stack;
    CHECK_OK(weft_stack_alloc(&stack, 0));
    weft_context_make(&contexts[1], stack, exit_with_deferred_save, nullptr);
    SWITCH(0);
    check_no_deferred_save();
    weft_stack_free(stack);

    CHECK_EQ(weft_try(throw_with_deferred_save, nullptr, nullptr), -EIO);
    check_no_deferred_save();
}
#endif

#ifdef TEST_RISCV_VECTOR
#ifdef __riscv_vector
#define WITH_VECTORS
#else
#define WITH_VECTORS __attribute__((target("arch=+v")))
#endif

WITH_VECTORS static void check_riscv_vectors_preserved(int context_index)
{
    volatile size_t length = 2 + (size_t)context_index;
    int results[4] = {0};
    size_t lanes = length;
    vint32m1_t numbers = __riscv_vmv_v_x_i32m1(context_index + 5, lanes);
    __asm__ volatile("" : "+vr"(numbers));
    SWITCH(context_index);
    __asm__ volatile("" : "+vr"(numbers));
    __riscv_vse32_v_i32m1(results, numbers, lanes);
    CHECK_EQ(results[lanes - 1], context_index + 5);
    CHECK_EQ(results[lanes], 0);
}

static float addends[2] = {1, 0x1p-30f};

/* One context rounds up and the other down, before the switch and after it. */
WITH_VECTORS static void check_intrinsic_rounding_preserved(int context_index)
{
#define ADD_ROUNDED(mode, out) \
    __riscv_vse32_v_f32m1(     \
        out, __riscv_vfadd_vf_f32m1_rm(__riscv_vle32_v_f32m1(addends, 1), addends[1], mode, 1), 1)
    static float sums[2][2];
    if (context_index) {
        ADD_ROUNDED(__RISCV_FRM_RDN, &sums[1][0]);
        SWITCH(1);
        ADD_ROUNDED(__RISCV_FRM_RDN, &sums[1][1]);
    } else {
        ADD_ROUNDED(__RISCV_FRM_RUP, &sums[0][0]);
        SWITCH(0);
        ADD_ROUNDED(__RISCV_FRM_RUP, &sums[0][1]);
    }
    CHECK_EQ(sums[context_index][0] > 1, !context_index);
    CHECK_EQ(sums[context_index][1] > 1, !context_index);
}
#endif

TEST(switch_preserves_every_register_class)
{
    run_in_both_contexts(check_integers_preserved);
    run_in_both_contexts(check_doubles_preserved);
    run_in_both_contexts(check_long_doubles_preserved);
    run_in_both_contexts(check_vectors_preserved);
    run_in_both_contexts(check_realigned_frame_preserved);
#ifdef __ARM_FEATURE_SVE
    run_in_both_contexts(check_scalable_vectors_preserved);
#endif
#ifdef TEST_SME
    check_sme();
#endif
#ifdef TEST_RISCV_VECTOR
    run_in_both_contexts(check_riscv_vectors_preserved);
    run_in_both_contexts(check_intrinsic_rounding_preserved);
#endif
}
