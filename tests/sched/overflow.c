/* Stack overflow detection. */
#include "harness.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Under weft-cc a fiber has a fixed stack only if it requests a size. */
#ifdef WEFT_GROWABLE
#define FIXED_STACK_SIZE WEFT_STACK_DEFAULT
#else
#define FIXED_STACK_SIZE 0
#endif

static weft_attr attr = {.stack_size = FIXED_STACK_SIZE};
static weft_fn faulting_fn;

static void spawn_faulting_fiber(void)
{
    weft_fiber *fiber;
    CHECK_OK(weft_spawn_with(&fiber, &attr, faulting_fn, nullptr));
    join(fiber);
}

static void run_faulting_fiber(void)
{
    run_body(2, false, spawn_faulting_fiber);
}

TEST(overflow_reports_fiber_name_and_stack_size)
{
    faulting_fn = recurse_forever;
    for (unsigned worker = 0; worker < 2; worker++) {
        attr =
            (weft_attr){.name = "deep", .stack_size = 64 << 10, .pinned = true, .worker = worker};
        check_death(run_faulting_fiber, SIGSEGV, "\"deep\": its stack is 65536 bytes (64 KiB)");
    }
    setenv("WEFT_GUARD", "mprotect", 1);
    attr = (weft_attr){.name = "two\nlines\x1b[0m%s", .stack_size = FIXED_STACK_SIZE};
    check_death(run_faulting_fiber, SIGSEGV,
                "\"two\\x0alines\\x1b[0m%s\": its stack is 131072 bytes");
}

#define DEFINE_LARGE_FRAME(name, bytes)                       \
    static __attribute__((noinline)) void *name(void *unused) \
    {                                                         \
        volatile char frame[bytes];                           \
        frame[0] = 1;                                         \
        __asm__ volatile("" : : "r"(frame) : "memory");       \
        return unused;                                        \
    }

DEFINE_LARGE_FRAME(use_32k_frame, 32 << 10)
DEFINE_LARGE_FRAME(use_256k_frame, 256 << 10)

/* A frame that skipped the guard would overwrite the stack mapped just below it. */
static void *overflow_above_adjacent_stack(void *unused)
{
    weft_fiber *fibers[8];
    weft_attr same_worker = {
        .stack_size = FIXED_STACK_SIZE, .pinned = true, .worker = (unsigned)weft_worker_id()};
    for (int i = 0; i < 8; i++)
        CHECK_OK(weft_spawn_with(&fibers[i], &same_worker, i < 7 ? sleep_forever : use_256k_frame,
                                 nullptr));
    weft_yield();
    join(fibers[7]);
    _exit(0);
    return unused;
}

TEST(large_frame_faults_instead_of_skipping_guard)
{
    if (getenv("ASAN_OPTIONS"))
        skip("ASan moves large frames off the stack");
    attr = (weft_attr){.stack_size = WEFT_STACK_MIN};
    faulting_fn = use_32k_frame;
    check_death(run_faulting_fiber, SIGSEGV, "stack overflow");
#if defined(__clang__) && defined(__aarch64__) && __clang_major__ < 18
    skip("clang has no stack probes for aarch64 before version 18");
#elif defined(__riscv) && (defined(__clang__) ? __clang_major__ < 20 : __GNUC__ < 15)
    skip("there are no stack probes for RISC-V before gcc 15 and clang 20");
#endif
    attr = (weft_attr){0};
    faulting_fn = overflow_above_adjacent_stack;
    check_death(run_faulting_fiber, SIGSEGV, "stack overflow");
}

static volatile char *protected_page;

static void *write_protected_page(void *unused)
{
    *protected_page = 1;
    return unused;
}

static void allow_access(int signal_number, siginfo_t *info, void *signal_context)
{
    (void)signal_number, (void)signal_context;
    record_event('h');
    mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE);
}

TEST(other_faults_chain_to_application_handler)
{
    if (is_under_valgrind())
        skip("memcheck reports the deliberate bad write");
    protected_page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    faulting_fn = write_protected_page;
    signal(SIGSEGV, SIG_DFL);
    CHECK(!strstr(check_death(run_faulting_fiber, SIGSEGV, ""), "weft"));

    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = allow_access, .sa_flags = SA_SIGINFO},
              nullptr);
    faulting_fn = recurse_forever;
    check_death(run_faulting_fiber, SIGSEGV, "stack overflow");
    faulting_fn = write_protected_page;
    run_faulting_fiber();
    CHECK_EVENTS("h");
    CHECK_EQ(*protected_page, 1);
}
