/* libdw takes microseconds for each frame, and a million fibers have only a few distinct stacks. So
 * a cache entry records the words that one unwind read, and which of them were return addresses. A
 * context for which the same reads yield the same return addresses has the same backtrace. */
#include "debug/unwind_cache.h"

#include "debug/registry.h"
#include "debug/safe_read.h"
#include "debug/unwind.h"

#include <stdlib.h>

constexpr unsigned BUCKET_COUNT = 256;
constexpr unsigned MAX_BUCKET_LENGTH = 64;

/* Each read is stored as an offset from a base, so that it can be replayed on another stack. The
 * bases are the stack pointer, the frame pointer, and then the result of each read. */
constexpr unsigned SP_BASE = 0;
constexpr unsigned FP_BASE = 1;
constexpr unsigned FIRST_READ_BASE = 2;
constexpr unsigned MAX_BASE_COUNT = FIRST_READ_BASE + WEFT_READ_LOG_CAPACITY;

constexpr uintptr_t NEAR_DISTANCE = 64;
constexpr uintptr_t MAX_SP_OFFSET = 1 << 20;

/* Excludes a return address's pointer authentication code. */
constexpr uint64_t ADDRESS_MASK = (UINT64_C(1) << 48) - 1;

typedef struct {
    unsigned base_index;
    bool is_return_address;
    uintptr_t offset, value;
} relative_read;

typedef struct cache_entry {
    struct cache_entry *next;
    uintptr_t pc; /* 0 if the read log overflowed, so that no context matches */
    unsigned read_count;
    relative_read reads[WEFT_READ_LOG_CAPACITY];
    weft_backtrace backtrace;
} cache_entry;

typedef struct {
    uintptr_t pc, sp, fp;
} frame_registers;

/* Indexed by pc. Each list has its most recently used entry first. */
static cache_entry *buckets[BUCKET_COUNT];

static uintptr_t get_distance(uintptr_t left, uintptr_t right)
{
    return left > right ? left - right : right - left;
}

/* Prefers the first base that is near `address`. Failing that it takes the stack pointer, or the
 * frame pointer if `address` is outside the MAX_SP_OFFSET bytes above the stack pointer. */
static unsigned select_base(const uintptr_t *bases, unsigned base_count, uintptr_t address)
{
    unsigned selected = SP_BASE;
    for (unsigned i = FP_BASE;
         i < base_count && get_distance(address, bases[selected]) > NEAR_DISTANCE; i++) {
        if (get_distance(address, bases[i]) < NEAR_DISTANCE ||
            (i == FP_BASE && address - bases[SP_BASE] > MAX_SP_OFFSET))
            selected = i;
    }
    return selected;
}

static bool is_return_address(const weft_backtrace *backtrace, uintptr_t value)
{
    for (unsigned i = 1; i < backtrace->depth; i++) {
        if (((value - 1 - backtrace->pcs[i]) & ADDRESS_MASK) == 0)
            return true;
    }
    return false;
}

/* Unwinds with libdw. Returns null if memory has run out. */
static cache_entry *create_entry(frame_registers frame)
{
    cache_entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return nullptr;
    weft_machine_state start = {.pc = frame.pc};
    weft_set_register(&start, WEFT_DWARF_SP, frame.sp);
    weft_set_register(&start, WEFT_DWARF_FP, frame.fp);
    weft_read_log log = {};
    weft_unwind(&start, &entry->backtrace, &log);
    if (log.count > WEFT_READ_LOG_CAPACITY)
        return entry;

    entry->pc = frame.pc;
    entry->read_count = log.count;
    uintptr_t bases[MAX_BASE_COUNT] = {[SP_BASE] = frame.sp, [FP_BASE] = frame.fp};
    for (unsigned i = 0; i < log.count; i++) {
        relative_read *read = &entry->reads[i];
        read->base_index = select_base(bases, FIRST_READ_BASE + i, log.reads[i].address);
        read->offset = log.reads[i].address - bases[read->base_index];
        read->value = bases[FIRST_READ_BASE + i] = log.reads[i].value;
        read->is_return_address = is_return_address(&entry->backtrace, read->value);
    }
    return entry;
}

static bool matches_entry(const cache_entry *entry, frame_registers frame,
                          weft_read_cache *read_cache)
{
    if (entry->pc != frame.pc)
        return false;
    uintptr_t bases[MAX_BASE_COUNT];
    bases[SP_BASE] = frame.sp;
    bases[FP_BASE] = frame.fp;
    for (unsigned i = 0; i < entry->read_count; i++) {
        const relative_read *read = &entry->reads[i];
        uintptr_t *value = &bases[FIRST_READ_BASE + i];
        if (!weft_safe_read_word(read_cache, bases[read->base_index] + read->offset, value) ||
            (read->is_return_address && *value != read->value))
            return false;
    }
    return true;
}

/* Unlinks and returns the entry that matches `frame`. On a miss it returns null, and evicts the
 * last entry of a full bucket. */
static cache_entry *remove_matching_entry(cache_entry **bucket, frame_registers frame,
                                          weft_read_cache *read_cache)
{
    cache_entry **link = bucket;
    for (unsigned length = 1; *link; length++) {
        cache_entry *entry = *link;
        if (matches_entry(entry, frame, read_cache)) {
            *link = entry->next;
            return entry;
        }
        if (length == MAX_BUCKET_LENGTH) {
            *link = entry->next;
            free(entry);
            break;
        }
        link = &entry->next;
    }
    return nullptr;
}

/* With clang, `context->fp` points to a frame record that holds the real frame pointer and the pc:
 * see <weft/detail/arch.h>. */
static frame_registers get_frame_registers(const weft_context *context, weft_read_cache *read_cache)
{
    frame_registers frame = {(uintptr_t)context->pc, (uintptr_t)context->sp,
                             (uintptr_t)context->fp};
    uintptr_t saved_pc, saved_fp;
    if (frame.fp - frame.sp < WEFT_STACK_MAX &&
        weft_safe_read_word(read_cache, frame.fp + sizeof saved_fp, &saved_pc) &&
        saved_pc == frame.pc && weft_safe_read_word(read_cache, frame.fp, &saved_fp))
        frame.fp = saved_fp;
    return frame;
}

void weft_unwind_context(const weft_context *context, weft_backtrace *backtrace)
{
    weft_assert_locked(&weft_registry_lock);
    weft_read_cache read_cache = {};
    frame_registers frame = get_frame_registers(context, &read_cache);
    cache_entry **bucket = &buckets[frame.pc % BUCKET_COUNT];
    cache_entry *entry = remove_matching_entry(bucket, frame, &read_cache);
    if (!entry && !(entry = create_entry(frame)))
        return;
    entry->next = *bucket;
    *bucket = entry;
    for (unsigned i = 0; i < entry->backtrace.depth; i++)
        weft_append_frame(backtrace, entry->backtrace.pcs[i]);
}

void weft_clear_unwind_cache(void)
{
    weft_assert_locked(&weft_registry_lock);
    for (unsigned i = 0; i < BUCKET_COUNT; i++) {
        while (buckets[i]) {
            cache_entry *entry = buckets[i];
            buckets[i] = entry->next;
            free(entry);
        }
    }
}
