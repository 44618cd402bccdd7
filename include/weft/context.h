/* Stacks and low-level context switching. They do not require a scheduler. */
#ifndef WEFT_CONTEXT_H
#define WEFT_CONTEXT_H

#include <weft/common.h>

WEFT_BEGIN_DECLS

#if WEFT_FIRMWARE
/* The minimum fits a blocking call plus the registers that an RTOS saves on preemption. */
#if defined(__ARM_FP) || defined(__riscv_flen) || defined(__XTENSA__)
#define WEFT_STACK_MIN ((size_t)768) /* firmware with an FPU, or Xtensa */
#else
#define WEFT_STACK_MIN ((size_t)512) /* other firmware */
#endif
#define WEFT_STACK_DEFAULT ((size_t)2 << 10)
#else
#define WEFT_STACK_MIN ((size_t)8 << 10) /* Linux */
#define WEFT_STACK_DEFAULT ((size_t)128 << 10)
#define WEFT_STACK_DEFAULT_WITH_HOOKS ((size_t)2 << 20) /* of fibers under the hooks */
#endif
#define WEFT_STACK_MAX ((size_t)1 << 30)

/* The default and the maximum value of `stack_limit`, the size limit of a growable stack. */
#define WEFT_STACK_LIMIT_DEFAULT ((size_t)1 << 30)
#define WEFT_STACK_LIMIT_MAX ((uint64_t)32 << 30)

/* The resume point of a suspended computation. The rest of its state is saved on its stack. */
typedef struct {
    void *sp, *fp, *pc;
#ifdef WEFT_SANITIZED
    struct {
        void (*entry)(void *);
        void *handle, *snapshot;
        weft_stack stack;
    } sanitizer;
#endif
} weft_context;

/* Allocates a stack of at least `size` bytes, or of the default size if `size` is 0. It has a guard
 * region below it, or a canary on firmware. Returns -EINVAL if `size` is outside
 * WEFT_STACK_MIN..WEFT_STACK_MAX, or -ENOMEM. */
WEFT_API int weft_stack_alloc(weft_stack *out, size_t size);

/* Frees a stack from weft_stack_alloc. A zero-initialized `stack` is ignored. */
WEFT_API void weft_stack_free(weft_stack stack);

/* Initializes `context` so that the first switch to it calls `entry(arg)` on `stack`. `entry` must
 * end by calling weft_context_exit. If it returns, the process aborts. A fiber that starts the
 * context never migrates afterwards. */
WEFT_API void weft_context_make(weft_context *context, weft_stack stack, void (*entry)(void *),
                                void *arg);

/* Saves the caller's state in `from` and resumes `to`. Each context keeps its own floating-point
 * modes and C++ exception state. A new context starts with the default modes. */
WEFT_API void weft_context_switch(weft_context *from, weft_context *to);

/* Like weft_context_switch, but the two contexts share floating-point modes and C++ exception
 * state. */
WEFT_API void weft_context_switch_bare(weft_context *from, weft_context *to);

/* Terminates the calling context and resumes `to`. The caller's stack may then be freed. */
WEFT_API WEFT_NORETURN void weft_context_exit(weft_context *to);

/* Calls `visit` for every address range that may contain a live value of a suspended context,
 * including the red zone and the saved registers. */
WEFT_API void weft_context_roots(const weft_context *context, weft_stack stack, weft_roots_fn visit,
                                 void *arg);

WEFT_END_DECLS

#ifndef WEFT_NO_INLINE
#include <weft/detail/context.h>
#endif

#endif
