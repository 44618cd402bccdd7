/* Embeds tools/weft-gdb.py, and gives it the offsets, sizes and constants that it needs to read a
 * process or a core file without debug information. */
#include "context/coroutine.h"
#include "debug/registry.h"
#include "debug/wait_reason_table.h"
#include "fiber/lazy_task.h"
#include "sync/mutex_state.h"

#define OFFSET(type, member) {#type "." #member, offsetof(weft_##type, member)}
#define SIZE(type) {"sizeof " #type, sizeof(weft_##type)}
#define CONSTANT(name) {#name, WEFT_##name}

/* Defined here, and not in registry.c, so that a static link includes this file. */
weft_sched *weft_debug_schedulers;

WEFT_API __attribute__((used, retain)) const struct {
    const char *name;
    size_t value;
} weft_debug_layout[] = {
    OFFSET(sched, next),
    OFFSET(sched, workers),
    OFFSET(sched, worker_count),
    OFFSET(sched, fiber_pool.slabs),

    SIZE(worker),
    OFFSET(worker, head.thread.running),
    OFFSET(worker, head.thread.tasks.newest),
    OFFSET(worker, system_thread.id),

    CONSTANT(FIBERS_PER_SLAB),
    OFFSET(fiber_slab, next),
    OFFSET(fiber_slab, fibers),

    SIZE(fiber),
    OFFSET(fiber, execution.context),
    OFFSET(fiber, execution.context.pc),
    OFFSET(fiber, execution.id),
    OFFSET(fiber, execution.name),
    OFFSET(fiber, execution.stack.base),
    OFFSET(fiber, execution.stack.size),
    OFFSET(fiber, execution.has_segmented_stack),
    OFFSET(fiber, execution.coro),
    OFFSET(fiber, state_word),
    OFFSET(fiber, op),
    OFFSET(fiber, join_target),
    OFFSET(fiber_cold_data, has_user_stack),

    CONSTANT(STATE_MASK),
    CONSTANT(FIBER_UNSTARTED),
    CONSTANT(FIBER_UNINTERRUPTIBLE),

    OFFSET(lazy_task, older),
    OFFSET(lazy_task, fn),
    OFFSET(lazy_task, status),
    CONSTANT(TASK_PROMOTED),

    OFFSET(op, wait_reason),
    OFFSET(op, object),
    OFFSET(op, fd),

    CONSTANT(WAIT_JOIN),
    SIZE(wait_description),
    OFFSET(wait_description, text),
    OFFSET(wait_description, subject_kind),
    CONSTANT(SUBJECT_NONE),
    CONSTANT(SUBJECT_FIBER),
    CONSTANT(SUBJECT_MUTEX),
    CONSTANT(SUBJECT_FD),
    CONSTANT(MUTEX_CONTENDED),

    OFFSET(coro, head.resumer),
    OFFSET(coro, outer),

    CONSTANT(STACK_MAX),
    CONSTANT(STACK_ALIGNMENT),
    CONSTANT(CACHE_LINE),
#ifdef WEFT_GROWABLE
    SIZE(segment),
#endif
    {nullptr, 0},
};

/* An entry of type 4 is a name followed by the text of a Python script. */
#ifdef WEFT_GDB_SCRIPT
__asm__(".pushsection .debug_gdb_scripts, \"MS\", %progbits, 1\n"
        ".byte 4\n.ascii \"weft-gdb.py\\n\"\n.incbin \"" WEFT_GDB_SCRIPT
        "\"\n.byte 0\n.popsection");
#endif
