/* A stack split: moves a call to a new segment, and back when it returns or is unwound.
 *
 * The callee's arguments and results may be in any register, so this file is compiled to use only
 * the general-purpose ones, and leaves it through weft_arch_call_preserving_vectors. */
#include "base/assert.h"
#include "os/os.h"
#include "stack/segmented_stack.h"

#include <unwind.h>

static_assert(WEFT_SEGMENT_RED_ZONE >= WEFT_MIN_SEGMENT_RED_ZONE);

/* More splits than this since the last context switch indicate a hot split. */
static constexpr uint32_t HOT_SPLIT_THRESHOLD = 1000;

static constexpr size_t RECURSION_FRAME_COUNT = 16;
static constexpr size_t MAX_RECURSION_RESERVE = 4096;

/* Where the callee runs. A null `segment` means on the caller's stack. */
typedef struct {
    char *sp;
    weft_segment *segment;
} split_target;

/* The code that weft-cc generates calls these. */
WEFT_API split_target weft_split_stack_push(weft_segment_cache *cache, const void *function,
                                            char *sp, const void *return_address);
WEFT_API void weft_split_stack_pop(weft_segment_cache *cache, weft_segment *segment);
WEFT_API long weft_split_stack_resync(long result);
WEFT_API _Unwind_Reason_Code weft_split_stack_personality(int version, _Unwind_Action actions,
                                                          uint64_t exception_class,
                                                          struct _Unwind_Exception *exception,
                                                          struct _Unwind_Context *frame);

/* A signal handler may walk the segment list between any two stores, so the fence orders the
 * caller's updates of the list before the store that publishes `segment`. */
WEFT_HOT_INLINE void set_current_segment(weft_segment_cache *cache, weft_segment *segment)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    cache->head.current = segment;
    weft_arch_set_stack_limit((char *)segment - segment->depth);
}

/* Frees the descendants of `segment`, and makes it current. If a forced unwind has passed it, the
 * ancestor on which the next landing pad will run becomes current instead. */
static void return_to_segment(weft_segment_cache *cache, weft_segment *segment)
{
    weft_segment *descendant = segment->child;
    weft_segment *live = segment;
    while (live->is_unwound)
        live = live->parent;
    set_current_segment(cache, live);
    segment->child = nullptr;
    for (weft_segment *child; descendant; descendant = child) {
        child = descendant->child;
        weft_segment_reset_and_free(cache, descendant);
    }
}

/* Returns nullptr if `sp` is not on the current segmented stack. */
static weft_segment *find_segment(const weft_segment_cache *cache, const void *sp)
{
    weft_segment *segment = weft_get_last_segment(cache->head.current);
    while (segment && !weft_segment_contains(segment, sp))
        segment = segment->parent;
    return segment;
}

/* find_segment, which also frees the segments that a longjmp has abandoned. */
static weft_segment *resync_current_segment(weft_segment_cache *cache, const void *sp)
{
    weft_segment *segment = find_segment(cache, sp);
    if (segment)
        return_to_segment(cache, segment);
    return segment;
}

/* The segment size for `function` with no stack arguments. It may include WEFT_RECURSIVE_FLAG. */
WEFT_HOT_INLINE size_t get_required_size(const void *function)
{
    return WEFT_SEGMENT_OVERHEAD + WEFT_ARCH_RETURN_ADDRESS_SIZE +
           (weft_arch_has_stack_check(function) ? weft_arch_get_required_stack_size(function)
                                                : WEFT_NON_SPLIT_STACK_SIZE);
}

/* Counts the split, and returns the class for a child of `parent` with at least `size` bytes. Sizes
 * double. A hot split gets at least the largest slab segment, so that its callees need no split. */
WEFT_HOT_INLINE unsigned select_size_class(weft_segment_cache *cache, const weft_segment *parent,
                                           size_t size)
{
    unsigned preferred_class = WEFT_MIN(parent->size_class + 2, WEFT_MAX_DOUBLING_CLASS);
    unsigned required_class = weft_get_size_class(size);
    if (size < WEFT_NON_SPLIT_STACK_SIZE && ++cache->head.split_count > HOT_SPLIT_THRESHOLD)
        preferred_class = WEFT_MAX(preferred_class, WEFT_MAX_SLAB_CLASS);
    return WEFT_MAX(preferred_class, required_class);
}

WEFT_HOT_INLINE bool exceeds_stack_limit(const weft_segment *parent, size_t used_size)
{
    return used_size / WEFT_STACK_LIMIT_UNIT > parent->remaining_units;
}

/* `used_size` is the number of bytes of `parent` that are in use. */
WEFT_HOT_INLINE void link_segment(weft_segment_cache *cache, weft_segment *parent,
                                  weft_segment *segment, size_t used_size)
{
    WEFT_ASSERT(!parent->child && !segment->child && !segment->is_unwound);
    segment->parent = parent;
    segment->remaining_units =
        parent->remaining_units - (uint32_t)(used_size / WEFT_STACK_LIMIT_UNIT);
    parent->child = segment;
    parent->split_offset = (uint32_t)used_size;
    set_current_segment(cache, segment);
}

WEFT_NORETURN static void fail_split(const weft_segment *parent, bool is_out_of_memory)
{
    const weft_segment *first = parent;
    while (first->parent)
        first = first->parent;
    weft_arch_set_stack_limit((char *)nullptr);
    size_t unit_count = first->remaining_units - (is_out_of_memory ? parent->remaining_units : 0);
    weft_segment_overflow_fn *report_overflow = weft_load(&weft_segment_overflow_callback, RELAXED);
    report_overflow(unit_count * WEFT_STACK_LIMIT_UNIT,
                    is_out_of_memory ? "there is no memory for more" : "raise stack_limit");
    weft_os_raise_segfault();
}

typedef struct {
    weft_segment_cache *cache;
    unsigned size_class;
    size_t size;
    weft_segment *result;
} allocation_request;

static void run_allocation_request(void *argument)
{
    allocation_request *request = argument;
    request->result = weft_segment_alloc_slow(request->cache, request->size_class, request->size);
}

WEFT_NOINLINE static weft_segment *allocate_preserving_vectors(weft_segment_cache *cache,
                                                               unsigned size_class, size_t size)
{
    allocation_request request = {cache, size_class, size, nullptr};
    weft_arch_call_preserving_vectors(run_allocation_request, &request);
    return request.result;
}

/* The largest alignment that `size` bytes of stack arguments at `sp` can require: an argument is no
 * smaller than its alignment, and the caller has aligned `sp` to that. */
static size_t get_argument_alignment(const char *sp, size_t size)
{
    size_t alignment = WEFT_STACK_ALIGNMENT;
    while (2 * alignment <= size && (uintptr_t)sp % (2 * alignment) == 0)
        alignment *= 2;
    return alignment;
}

/* Copies `size` bytes from `sp` to the top of `segment`, at the same offset modulo `alignment`.
 * Returns the new stack pointer. */
static char *copy_stack_arguments(weft_segment *segment, const char *sp, size_t size,
                                  size_t alignment)
{
    typedef uintptr_t __attribute__((may_alias)) stack_word;
    char *new_sp = (char *)segment - size;
    if (size)
        new_sp -= (uintptr_t)(new_sp - sp) & (alignment - 1);
    for (size_t i = 0; i < size / sizeof(stack_word); i++) /* volatile, or this becomes memcpy */
        ((volatile stack_word *)new_sp)[i] = ((const stack_word *)sp)[i];
    return new_sp;
}

WEFT_NOINLINE static split_target push_segment_slow(weft_segment_cache *cache, const void *function,
                                                    char *sp, const void *return_address)
{
    weft_segment *parent = resync_current_segment(cache, sp);
    if (!parent) { /* non-split code has switched to a stack of its own */
        weft_arch_set_stack_limit((char *)nullptr);
        return (split_target){nullptr, nullptr};
    }
    size_t used_size = (size_t)((char *)parent - sp);
    if (exceeds_stack_limit(parent, used_size))
        fail_split(parent, false);
    /* With no argument size marker this wraps around, so all of `used_size` is copied. */
    size_t marker_size = (weft_arch_get_argument_size_marker(return_address) - (size_t)1) * 16;
    size_t argument_size = WEFT_MIN(marker_size, used_size);
    size_t alignment = get_argument_alignment(sp, argument_size);
    size_t size = get_required_size(function) + (argument_size ? argument_size + alignment : 0);
    /* An active frame cannot move, so a recursive function gets space for several. */
    bool is_recursive = size & WEFT_RECURSIVE_FLAG && !cache->is_torture_mode;
    if (is_recursive)
        size = WEFT_MAX(size, WEFT_MIN(RECURSION_FRAME_COUNT * size, MAX_RECURSION_RESERVE));
    unsigned size_class =
        cache->is_torture_mode ? weft_get_size_class(size) : select_size_class(cache, parent, size);
    weft_segment *segment = weft_segment_alloc_fast(cache, size_class);
    if (!segment && !(segment = allocate_preserving_vectors(cache, size_class, size)))
        fail_split(parent, true);
    link_segment(cache, parent, segment, used_size);
    /* alloca must be checked against the true limit, and never runs on a slab segment. */
    segment->raises_parent_limit = is_recursive && cache->head.split_count > HOT_SPLIT_THRESHOLD &&
                                   parent->size_class <= WEFT_MAX_SLAB_CLASS;
    return (split_target){copy_stack_arguments(segment, sp, argument_size, alignment), segment};
}

/* The fast path is a non-recursive call from the current segment, with no stack arguments, for
 * which a free segment is cached. */
split_target weft_split_stack_push(weft_segment_cache *cache, const void *function, char *sp,
                                   const void *return_address)
{
    weft_segment *parent = cache->head.current;
    size_t used_size = (size_t)((char *)parent - sp);
    size_t size = get_required_size(function);
    weft_segment *segment;
    if (WEFT_UNLIKELY(
            used_size > parent->depth || parent->child || exceeds_stack_limit(parent, used_size) ||
            weft_arch_get_argument_size_marker(return_address) != 1 || size & WEFT_RECURSIVE_FLAG ||
            !(segment = weft_segment_alloc_fast(cache, select_size_class(cache, parent, size)))))
        return push_segment_slow(cache, function, sp, return_address);
    link_segment(cache, parent, segment, used_size);
    return (split_target){(char *)segment, segment};
}

/* A call tree is widest at its leaves, so a segment boundary there causes the most splits. With
 * `raises_parent_limit`, the stack limit is left just above the caller's frame. The next call at
 * the caller's level then splits, and so the boundary moves toward the root. The return from any
 * other split restores the true limit. */
WEFT_NOINLINE static void pop_segment_slow(weft_segment_cache *cache, weft_segment *segment)
{
    weft_segment *parent = segment->parent;
    return_to_segment(cache, parent);
    if (segment->raises_parent_limit && !parent->is_unwound)
        weft_arch_set_stack_limit((char *)parent - parent->split_offset + WEFT_STACK_ALIGNMENT);
    segment->raises_parent_limit = false;
    const weft_segment *large_segment = cache->free_lists[WEFT_MAX_DOUBLING_CLASS];
    if (large_segment && large_segment->parent)
        weft_arch_call_preserving_vectors(weft_segment_cache_trim_large, cache);
}

void weft_split_stack_pop(weft_segment_cache *cache, weft_segment *segment)
{
    weft_segment *parent = segment->parent;
    WEFT_ASSERT(cache == weft_get_current_segment_cache() && parent->child == segment);
    if (WEFT_UNLIKELY(segment->child || segment->raises_parent_limit || parent->is_unwound ||
                      segment->size_class == WEFT_MAX_DOUBLING_CLASS)) {
        pop_segment_slow(cache, segment);
        return;
    }
    set_current_segment(cache, parent);
    parent->child = nullptr;
    weft_segment_free(cache, segment);
}

/* Runs after each return from setjmp, on the segment of setjmp's caller. */
long weft_split_stack_resync(long result)
{
    resync_current_segment(weft_get_current_segment_cache(), __builtin_frame_address(0));
    return result;
}

/* The personality routine of __morestack's frame. The unwinder is running on a descendant of that
 * frame's segment. For an exception it makes no split-stack calls, so nothing can reuse a freed
 * segment before the landing pad runs. A forced unwind calls its stop function, which may split the
 * stack or block, so those segments stay linked until the next split or return from setjmp. */
_Unwind_Reason_Code weft_split_stack_personality(int, _Unwind_Action actions, uint64_t,
                                                 struct _Unwind_Exception *,
                                                 struct _Unwind_Context *frame)
{
    if (!(actions & _UA_CLEANUP_PHASE))
        return _URC_CONTINUE_UNWIND;
    weft_segment_cache *cache = weft_get_current_segment_cache();
    /* Unlike _Unwind_GetGR, this also works for a program that has its own copy of the unwinder. */
    weft_segment *segment = find_segment(cache, (void *)_Unwind_GetCFA(frame));
    if (!segment)
        return _URC_CONTINUE_UNWIND;
    if (actions & _UA_FORCE_UNWIND) {
        segment->is_unwound = true;
        set_current_segment(cache, segment->parent);
    } else {
        return_to_segment(cache, segment->parent);
    }
    return _URC_CONTINUE_UNWIND;
}
