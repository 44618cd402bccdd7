/* The context switch of sanitizer builds. START_SWITCH runs on the old stack and finish_switch on
 * the new one; the thread state carries the two contexts between them.
 *
 * TSan is told that a switch synchronizes the two contexts, as it does: fibers of one worker cannot
 * race, and share errno. It still detects races between workers. */
#include "context/sanitizer.h"

#include "context/roots.h"
#include "context/thread_state.h"

#ifdef WEFT_SANITIZED

#include <stdlib.h>

#ifdef WEFT_ASAN

#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>

WEFT_NO_SANITIZE void weft_sanitizer_visit_fake_frames(const weft_context *context, void *from,
                                                       void *to, weft_roots_fn visit, void *arg)
{
    void *fake_stack = context->sanitizer.handle;
    void *previous = nullptr;
    for (weft_any_word *word = from; fake_stack && word + 1 <= (weft_any_word *)to; word++) {
        void *begin;
        void *end;
        if (__asan_addr_is_in_fake_stack(fake_stack, (void *)*word, &begin, &end) &&
            begin != previous) {
            visit(begin, end, arg);
            previous = begin;
        }
    }
}

void weft_sanitizer_capture_context(weft_context *context)
{
    context->sanitizer.handle = __asan_get_current_fake_stack();
}

typedef struct {
    volatile weft_any_word *words; /* volatile, or the copy becomes an instrumented memcpy */
    size_t capacity;
    size_t count; /* of the words visited, which may exceed `capacity` */
} root_snapshot;

WEFT_NO_SANITIZE static void add_to_snapshot(void *from, void *to, void *arg)
{
    root_snapshot *copy = arg;
    for (weft_any_word *word = from; word + 1 <= (weft_any_word *)to; word++, copy->count++) {
        if (copy->count < copy->capacity)
            copy->words[copy->count] = *word;
    }
}

/* LeakSanitizer reads neither a thread's own stack while a fiber runs, nor the fake frames of a
 * suspended context. So their words are copied to a block that it does read. */
static void take_snapshot(weft_context *context)
{
    root_snapshot copy = {};
    weft_visit_context_roots(context, context->sanitizer.stack, add_to_snapshot, &copy);
    context->sanitizer.snapshot = calloc(copy.count, sizeof(uintptr_t));
    if (!context->sanitizer.snapshot)
        return;
    __lsan_ignore_object(context->sanitizer.snapshot);
    copy = (root_snapshot){.words = context->sanitizer.snapshot, .capacity = copy.count};
    weft_visit_context_roots(context, context->sanitizer.stack, add_to_snapshot, &copy);
}

static void register_context(weft_context *context)
{
    __asan_unpoison_memory_region(context->sanitizer.stack.base, context->sanitizer.stack.size);
}

#define START_SWITCH(from, to)                                                   \
    __sanitizer_start_switch_fiber((from) ? &(from)->sanitizer.handle : nullptr, \
                                   (to)->sanitizer.stack.base, (to)->sanitizer.stack.size)

WEFT_NO_SANITIZE WEFT_NOINLINE static weft_context *finish_switch(void)
{
    weft_context *from = weft_arch_get_thread_state()->handover.from;
    weft_context *to = weft_arch_get_thread_state()->handover.to;
    const void *base;
    size_t size;
    __sanitizer_finish_switch_fiber(to->sanitizer.handle, &base, &size);
    free(to->sanitizer.snapshot);
    to->sanitizer.snapshot = to->sanitizer.handle = nullptr;
    if (from) {
        from->sanitizer.stack = (weft_stack){(void *)base, size};
        take_snapshot(from);
    }
    return to;
}

/* ASan frees a fake stack only when its context exits, so this reports a switch to `context` and an
 * exit from it, without changing stacks. */
WEFT_NO_SANITIZE void weft_sanitizer_destroy_context(weft_context *context)
{
    void *own_fake_stack;
    const void *base;
    size_t size;
    free(context->sanitizer.snapshot);
    __sanitizer_start_switch_fiber(&own_fake_stack, context->sanitizer.stack.base,
                                   context->sanitizer.stack.size);
    __sanitizer_finish_switch_fiber(context->sanitizer.handle, &base, &size);
    __sanitizer_start_switch_fiber(nullptr, base, size);
    __sanitizer_finish_switch_fiber(own_fake_stack, nullptr, nullptr);
}

void *weft_call_with_catch_point(weft_fn fn, void *arg, weft_catch_point *catch_point)
{
    return weft_arch_try(fn, arg, &catch_point->frame);
}

void weft_unwind_to_catch_point(weft_catch_point *catch_point)
{
    __asan_handle_no_return();
    weft_arch_unwind(catch_point->frame);
}

#else

#include <sanitizer/tsan_interface.h>
#include <setjmp.h>

/* TSan keeps a call stack of its own, and only longjmp unwinds that. */
void *weft_call_with_catch_point(weft_fn fn, void *arg, weft_catch_point *catch_point)
{
    jmp_buf buffer;
    void *unused_frame;
    catch_point->frame = &buffer;
    if (_setjmp(buffer))
        return nullptr;
    return weft_arch_try(fn, arg, &unused_frame);
}

void weft_unwind_to_catch_point(weft_catch_point *catch_point)
{
    longjmp(*(jmp_buf *)catch_point->frame, 1);
}

void weft_sanitizer_visit_fake_frames(const weft_context *, void *, void *, weft_roots_fn, void *)
{
}

void weft_sanitizer_capture_context(weft_context *) {}

static void register_context(weft_context *context)
{
    context->sanitizer.handle = __tsan_create_fiber(0);
}

/* A macro, because no function may return between this and the real switch. */
#define START_SWITCH(from, to)                                                                  \
    do {                                                                                        \
        *((from) ? &(from)->sanitizer.handle : &weft_arch_get_thread_state()->handover.ended) = \
            __tsan_get_current_fiber();                                                         \
        __tsan_switch_to_fiber((to)->sanitizer.handle, 0);                                      \
    } while (0)

WEFT_NO_SANITIZE WEFT_NOINLINE static weft_context *finish_switch(void)
{
    const weft_thread_state *thread = weft_arch_get_thread_state();
    if (!thread->handover.from)
        __tsan_destroy_fiber(thread->handover.ended);
    return thread->handover.to;
}

void weft_sanitizer_destroy_context(weft_context *context)
{
    __tsan_destroy_fiber(context->sanitizer.handle);
}

#endif

WEFT_NO_SANITIZE static void run_first_entry(void *arg)
{
    finish_switch()->sanitizer.entry(arg);
}

void weft_sanitizer_init_context(weft_context *context, weft_stack stack, void (**entry)(void *))
{
    *context = (weft_context){.sanitizer = {.entry = *entry, .stack = stack}};
    *entry = run_first_entry;
    register_context(context);
}

WEFT_NO_SANITIZE WEFT_NOINLINE static void record_switch(weft_context *from, weft_context *to)
{
    weft_thread_state *thread = weft_ensure_thread_state();
    thread->handover.from = from;
    thread->handover.to = to;
}

WEFT_NO_SANITIZE WEFT_NOINLINE weft_context *weft_detail_transfer(weft_context *from,
                                                                  weft_context *to, int reset)
{
    if (from == to)
        return from;
    record_switch(from, to);
    START_SWITCH(from, to);
    weft_arch_switch(from, to, reset);
    return finish_switch();
}

WEFT_NO_SANITIZE WEFT_NOINLINE void weft_detail_jump(weft_context *to, int reset)
{
    weft_context *from = nullptr;
    record_switch(from, to);
    START_SWITCH(from, to);
    weft_arch_jump(to, reset);
}

#endif
