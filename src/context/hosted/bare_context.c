#include "context/hosted/bare_context.h"

#include "context/migration_disable.h"
#include "os/memory_checkers.h"

/* At the top of a bare context's stack. */
typedef struct {
    alignas(WEFT_STACK_ALIGNMENT) void (*entry)(void *);
    void *arg;
    uintptr_t marker; /* the complement of its own address */
} context_header;

/* A relaxed atomic. It is set before any marker is written, so whatever orders a scan of that stack
 * after the write also orders this. */
static bool has_made_context;

static context_header *get_header(weft_stack stack)
{
    return (context_header *)weft_stack_get_aligned_top(stack) - 1;
}

/* While the context is suspended, its stack may cache thread-local addresses that no scan of the
 * fiber's finds. Nothing reports when the fiber has finished with it. */
WEFT_NO_SANITIZE static void enter_bare_context(void *arg)
{
    const context_header *header = arg;
    weft_disable_migration_permanently();
#ifdef WEFT_SANITIZED /* the sanitizer's entry function has the outermost frame */
    [[clang::musttail]] return header->entry(header->arg);
#else
    weft_end_frame_chain();
    header->entry(header->arg);
#endif
}

void weft_make_bare_context(weft_context *context, weft_stack stack, void (*entry)(void *),
                            void *arg)
{
    if (!weft_load(&has_made_context, RELAXED)) /* avoids contention */
        weft_store(&has_made_context, true, RELAXED);
    context_header *header = get_header(stack);
    weft_context_make_at(context, stack, (char *)header, enter_bare_context, header);
    *header = (context_header){entry, arg, ~(uintptr_t)&header->marker};
}

/* Other threads may be writing to buffers in this range; those bytes do not matter here. */
WEFT_NO_SANITIZE static bool contains_marker(const weft_any_word *word, const weft_any_word *end)
{
    weft_checker_suppress_errors();
    while (word + 1 <= end && *word != ~(uintptr_t)word)
        word++;
    bool has_marker = word + 1 <= end;
    weft_checker_restore_errors(&has_marker, sizeof has_marker);
    return has_marker;
}

/* The scan omits the header that an earlier use of the whole of `stack` may have left. */
bool weft_is_innermost_on_stack(const weft_context *context, weft_stack stack)
{
    return (uintptr_t)context->sp - (uintptr_t)stack.base < stack.size &&
           !(weft_load(&has_made_context, RELAXED) &&
             contains_marker(context->sp, (const void *)get_header(stack)));
}
