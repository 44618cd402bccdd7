/* What generator.py's functions share with driver.c. */
#ifndef GENERATED_H
#define GENERATED_H

#include <stddef.h>
#include <stdint.h>

/* `entry` builds the arguments from `input`, calls `*function`, and returns the result's hash. */
typedef struct {
    uint64_t (*entry)(uint64_t input);
    void (*const *function)(void); /* may point to null */
} generated_case;

extern const generated_case generated_cases[];
extern const size_t generated_case_count;

/* Always zero, which the compiler cannot know. */
extern volatile uint64_t opaque_zero;

/* Never called. */
[[noreturn]] void report_unreachable(int count, ...);

static inline uint64_t mix_hash(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* Returns 0 if `pointer` is aligned, and keeps the object in memory. */
static inline uint64_t get_misalignment(const volatile void *pointer, size_t alignment)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return (uintptr_t)pointer % alignment;
}

#endif
