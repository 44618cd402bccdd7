/* pthread_create builds and registers a descriptor, so dlopen and fork maintain it like any other.
 * That donor thread then exits by a raw system call, and glibc never tears the descriptor down. To
 * destroy one, a new system thread resumes the donor, which returns into glibc's ordinary exit.
 *
 * The creator or destroyer owns a descriptor again once the kernel has cleared the word that it
 * waits on. Both hold `descriptor_lock` as readers: see descriptor.h. */
#include "hooks/descriptor.h"

#include "hooks/hook.h"
#include "hooks/thread_state_hooks.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

DECLARE_REAL(pthread_rwlock_rdlock)
DECLARE_REAL(pthread_rwlock_wrlock)
DECLARE_REAL(pthread_rwlock_unlock)
DECLARE_REAL(pthread_sigmask)
DECLARE_REAL(syscall)

constexpr size_t DONOR_STACK_SIZE = 256 << 10; /* the destructors of pthread keys run there */
constexpr long SETXID_SIGNAL = 33;

/* A thread id has 30 bits, and no real one has this bit. The lower ones come from the address of
 * the donor's stack, so no two live descriptors have the same id. */
constexpr unsigned VIRTUAL_ID_BIT = 1 << 29;

/* In the donor's frame, where it takes no further page. */
typedef struct {
    weft_virtual_thread base;
    pthread_t thread;
    weft_stack stack;
    sigjmp_buf resume_point;
} thread_descriptor;

static pthread_rwlock_t descriptor_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

/* Constant after the constructor. */
static const uint32_t *thread_id_field; /* the size in bits, the count and the offset */
static size_t (*get_minimum_stack_size)(const pthread_attr_t *attributes);
static const ptrdiff_t *rseq_offset;
static void (*run_cxx_destructors)(void);

void weft_lock_descriptors(void)
{
    REAL(pthread_rwlock_wrlock)(&descriptor_lock);
}

void weft_unlock_descriptors(void)
{
    REAL(pthread_rwlock_unlock)(&descriptor_lock);
}

static pid_t *get_thread_id_field(pthread_t thread)
{
    return (pid_t *)((char *)thread + thread_id_field[2]);
}

bool weft_is_virtual_thread_id(pthread_t thread)
{
    pid_t id = thread_id_field ? weft_load(get_thread_id_field(thread), RELAXED) : 0;
    return id >= (pid_t)VIRTUAL_ID_BIT;
}

/* The signal for a change of credentials */

typedef struct {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long other_fields[3];
} kernel_sigaction;

typedef struct {
    int number;
    siginfo_t *info;
    void *context;
} signal_arguments;

static void (*glibc_setxid_handler)(int, siginfo_t *, void *); /* atomic */

static void *call_glibc_handler(void *arg)
{
    const signal_arguments *arguments = arg;
    weft_load(&glibc_setxid_handler, RELAXED)(arguments->number, arguments->info,
                                              arguments->context);
    return nullptr;
}

/* The sender waits until each system thread has marked its own descriptor. */
static void handle_setxid(int number, siginfo_t *info, void *context)
{
    weft_detail_call_on_carrier(call_glibc_handler, &(signal_arguments){number, info, context});
}

/* glibc installs its handler in the first pthread_create, and its sigaction rejects the signal.
 * Concurrent callers store the same values. */
static void wrap_setxid_handler(void)
{
    if (weft_load(&glibc_setxid_handler, RELAXED))
        return;
    kernel_sigaction action;
    REAL(syscall)(SYS_rt_sigaction, SETXID_SIGNAL, nullptr, &action, sizeof(long));
    if (action.handler == handle_setxid)
        return;
    weft_store(&glibc_setxid_handler, action.handler, RELAXED);
    action.handler = handle_setxid;
    REAL(syscall)(SYS_rt_sigaction, SETXID_SIGNAL, &action, nullptr, sizeof(long));
}

/* Creating and destroying */

static void wait_for_thread_exit(pid_t *exit_word)
{
    for (pid_t value; (value = weft_load(exit_word, ACQUIRE));)
        REAL(syscall)(SYS_futex, exit_word, (long)FUTEX_WAIT, (long)value, nullptr);
}

typedef struct {
    weft_stack stack;
    thread_descriptor *descriptor;
    pid_t exit_word;
} donation;

static void *run_donor(void *arg)
{
    donation *request = arg;
    thread_descriptor descriptor = {.base.thread_pointer = (uintptr_t)__builtin_thread_pointer(),
                                    .thread = pthread_self(),
                                    .stack = request->stack};
    if (sigsetjmp(descriptor.resume_point, false))
        return nullptr;
    request->descriptor = &descriptor;
    weft_init_thread_state(&descriptor.base);
    REAL(syscall)(SYS_set_tid_address, &request->exit_word);
    REAL(syscall)(SYS_exit, 0L);
    __builtin_unreachable();
}

/* The kernel no longer updates the CPU number, so sched_getcpu must be told not to use it. */
static void invalidate_rseq_area(const thread_descriptor *descriptor)
{
    constexpr int32_t REGISTRATION_FAILED = -2;
    if (rseq_offset)
        ((int32_t *)(descriptor->base.thread_pointer + (uintptr_t)*rseq_offset))[1] =
            REGISTRATION_FAILED;
}

/* stdio could park, which the scheduler must not. */
static void report_thread_limit(void)
{
    static const char message[] = "weft: no thread can be created, so fibers wait for a virtual "
                                  "thread; weft_config.shared_thread_locals needs none\n";
    static bool has_reported;
    if (!weft_exchange(&has_reported, true, RELAXED))
        REAL(syscall)(SYS_write, (long)STDERR_FILENO, message, sizeof message - 1);
}

/* The donor is detached, so glibc frees the descriptor at the end of its exit. */
static bool start_donor(donation *request)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    *request = (donation){.exit_word = 1};
    bool has_started = false;
    if (weft_stack_alloc(&request->stack, DONOR_STACK_SIZE + get_minimum_stack_size(&attributes)) ==
        0) {
        pthread_attr_setstack(&attributes, request->stack.base, request->stack.size);
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
        has_started = pthread_create(&(pthread_t){}, &attributes, run_donor, request) == 0;
        if (!has_started) {
            weft_stack_free(request->stack);
            report_thread_limit();
        }
    }
    pthread_attr_destroy(&attributes);
    return has_started;
}

static weft_virtual_thread *take_descriptor(donation *request)
{
    wait_for_thread_exit(&request->exit_word);
    wrap_setxid_handler();
    invalidate_rseq_area(request->descriptor);
    *get_thread_id_field(request->descriptor->thread) =
        (pid_t)(VIRTUAL_ID_BIT |
                (uintptr_t)request->stack.base / DONOR_STACK_SIZE % VIRTUAL_ID_BIT);
    return &request->descriptor->base;
}

static unsigned create_descriptors(weft_virtual_thread **threads, unsigned max_count)
{
    donation requests[WEFT_VIRTUAL_THREAD_BATCH_SIZE];
    sigset_t all_signals, saved_mask;
    sigfillset(&all_signals);
    REAL(pthread_sigmask)(SIG_BLOCK, &all_signals, &saved_mask);
    REAL(pthread_rwlock_rdlock)(&descriptor_lock);
    unsigned count = 0;
    while (count < max_count && start_donor(&requests[count]))
        count++;
    for (unsigned i = count; i--;) /* the last is likely to exit last */
        threads[i] = take_descriptor(&requests[i]);
    weft_unlock_descriptors();
    REAL(pthread_sigmask)(SIG_SETMASK, &saved_mask, nullptr);
    return count;
}

/* The destructors of C++ objects may recurse deeply, so they run first, on a larger stack. */
static int resume_donor(void *descriptor)
{
    run_cxx_destructors();
    siglongjmp(((thread_descriptor *)descriptor)->resume_point, 1);
}

typedef struct {
    weft_stack donor_stack, initial_stack;
    pid_t exit_word;
} destruction;

static bool restart_donor(destruction *request, weft_virtual_thread *thread)
{
    constexpr int FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                          CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    thread_descriptor *descriptor = (thread_descriptor *)thread;
    *request = (destruction){.donor_stack = descriptor->stack, .exit_word = 1};
    weft_stack *stack = &request->initial_stack;
    if (weft_stack_alloc(stack, WEFT_STACK_DEFAULT_WITH_HOOKS) != 0)
        return false;
    if (clone(resume_donor, (char *)stack->base + stack->size, FLAGS, descriptor,
              get_thread_id_field(descriptor->thread), (void *)thread->thread_pointer,
              &request->exit_word) > 0)
        return true;
    weft_stack_free(*stack);
    return false;
}

static unsigned destroy_descriptors(weft_virtual_thread *const *threads, unsigned max_count)
{
    destruction requests[WEFT_VIRTUAL_THREAD_BATCH_SIZE];
    REAL(pthread_rwlock_rdlock)(&descriptor_lock);
    unsigned count = 0;
    while (count < max_count && restart_donor(&requests[count], threads[count]))
        count++;
    weft_unlock_descriptors();
    for (unsigned i = count; i--;) {
        wait_for_thread_exit(&requests[i].exit_word);
        weft_stack_free(requests[i].initial_stack);
        weft_stack_free(requests[i].donor_stack);
    }
    return count;
}

static int check_support(void)
{
    if (thread_id_field && get_minimum_stack_size && run_cxx_destructors)
        return 0;
    fputs("weft: virtual threads need glibc 2.34 or later; set weft_config.shared_thread_locals to "
          "use the hooks without them\n",
          stderr);
    return -ENOTSUP;
}

static void reset_descriptor_lock(void)
{
    descriptor_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

__attribute__((constructor(101))) static void register_descriptor_ops(void)
{
    static const weft_virtual_thread_ops ops = {check_support, create_descriptors,
                                                destroy_descriptors, weft_leave_thread_state,
                                                weft_enter_thread_state};
    static weft_fork_handler handler = {.reset_child = reset_descriptor_lock};
    rseq_offset = dlsym(RTLD_DEFAULT, "__rseq_offset");
    run_cxx_destructors = dlsym(RTLD_DEFAULT, "__call_tls_dtors");
    thread_id_field = dlsym(RTLD_DEFAULT, "_thread_db_pthread_tid");
    get_minimum_stack_size = dlsym(RTLD_DEFAULT, "__pthread_get_minstack");
    weft_detail_register_fork_handler(&handler);
    weft_detail_register_hooks(&ops);
}
