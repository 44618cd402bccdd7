/* Prints the result of each generated case. The real compiler builds this file, as non-split code.
 *
 * With WEFT_GROWABLE, each case runs many times in a fiber. Like all non-split code, this file runs
 * on a large segment. It sets that segment's limit to each distance near the size that the function
 * requires, at each alignment. A canary under the limit detects any write past it. */
#include "generated.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t INPUT_COUNT = 4;

volatile uint64_t opaque_zero;

void report_unreachable(int, ...)
{
    abort();
}

#ifdef WEFT_GROWABLE
#include "stack/segmented/segment.h"

#include <weft/weft.h>

constexpr size_t CANARY_SIZE = 16 << 10;
constexpr size_t MIN_AVAILABLE_SIZE = 64;
constexpr size_t EXHAUSTIVE_SIZE_LIMIT = 512; /* every function is tested at all smaller sizes */
constexpr size_t ALIGNMENT_PERIOD = 256;

static char canary[CANARY_SIZE];

[[gnu::noinline]] static void check_with_available_size(size_t index, uint64_t input,
                                                        uint64_t expected, size_t available_size,
                                                        size_t padding)
{
    char *frame_bottom = __builtin_alloca(padding);
    __asm__ volatile("" : "+r"(frame_bottom));
    char *limit = frame_bottom - available_size;
    char *canary_address = limit - WEFT_SEGMENT_RED_ZONE - CANARY_SIZE;
    memcpy(canary_address, canary, CANARY_SIZE);

    weft_segment *segment = weft_detail_get_segment_cache()->current;
    uint32_t depth = segment->depth;
    segment->depth = (uint32_t)((char *)segment - limit);
    weft_detail_resume_splitting(segment);
    uint64_t actual = generated_cases[index].entry(input);
    segment->depth = depth;
    weft_detail_resume_splitting(segment);

    bool is_intact = memcmp(canary_address, canary, CANARY_SIZE) == 0;
    if (is_intact && actual == expected)
        return;
    fprintf(stderr, "case %zu with input %d, available_size %zu and padding %zu %s\n", index,
            (int)input, available_size, padding,
            is_intact ? "gave a different result" : "wrote past its segment");
    exit(1);
}

static size_t get_required_size(const void *function)
{
    return function && weft_arch_has_stack_check(function)
               ? weft_round_up(weft_arch_get_required_stack_size(function), 16)
               : 0;
}

static void check_every_depth(size_t index, uint64_t input, uint64_t expected)
{
    for (size_t available_size = MIN_AVAILABLE_SIZE; available_size < EXHAUSTIVE_SIZE_LIMIT;
         available_size += 16)
        check_with_available_size(index, input, expected, available_size, 16);
    size_t required_size = get_required_size((const void *)*generated_cases[index].function);
    size_t end = required_size + get_required_size((const void *)generated_cases[index].entry) +
                 MIN_AVAILABLE_SIZE;
    if (end > WEFT_NON_SPLIT_STACK_SIZE / 2) /* it uses alloca, and always gets a new segment */
        return;
    for (size_t available_size = WEFT_MAX(required_size, MIN_AVAILABLE_SIZE); available_size <= end;
         available_size += 16) {
        /* Each input covers a different subset of the alignments. */
        for (size_t padding = 16 * (1 + input); padding <= ALIGNMENT_PERIOD;
             padding += 16 * INPUT_COUNT)
            check_with_available_size(index, input, expected, available_size, padding);
    }
}
#else
static void check_every_depth(size_t, uint64_t, uint64_t) {}
#endif

void *run_cases(void *unused)
{
    for (size_t index = 0; index < generated_case_count; index++) {
        for (uint64_t input = 0; input < INPUT_COUNT; input++) {
            uint64_t result = generated_cases[index].entry(input);
            printf("%zu %d %016llx\n", index, (int)input, (unsigned long long)result);
            check_every_depth(index, input, result);
        }
    }
    return unused;
}

#ifdef WEFT_GROWABLE
/* Generated, so that it is split-stack code and its fiber grows. It calls run_cases. */
void *start_cases(void *unused);

int main(void)
{
    memset(canary, 0xa5, sizeof canary);
    return weft_run(&(weft_config){.workers = 1}, start_cases, nullptr, nullptr) != 0;
}
#else
int main(void)
{
    return run_cases(nullptr) != nullptr;
}
#endif
