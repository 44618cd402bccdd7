/* A signal would interrupt a system call, so the state of a thread that is in one comes from /proc.
 * Any other thread copies its own state in a SIGURG handler:
 *
 * 1. The sampler stores the thread's id in `target_thread_id`, with release, and sends the signal.
 * 2. The handler exchanges that id for 0, with acquire. It then owns `signal_sample` and
 *    `stack_buffer` until it posts `sample_ready`.
 * 3. If the wait times out, the sampler exchanges the id for 0 itself. If it was already 0, the
 *    handler is in step 2, and the sampler waits for the post.
 *
 * The registry lock allows one sampler at a time. */
#include "debug/thread_sampler.h"

#include "debug/registry.h"
#include "debug/safe_read.h"
#include "debug/unwind.h"
#include "os/linux/linux.h"

#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

constexpr time_t SIGNAL_TIMEOUT_SECONDS = 1;

static unsigned target_thread_id; /* atomic */
static sem_t sample_ready;
static struct sigaction previous_action;
static weft_machine_state signal_sample;
static uintptr_t stack_buffer[(32 << 10) / sizeof(uintptr_t)];

static void store_signal_sample(const ucontext_t *context)
{
    weft_machine_state *sample = &signal_sample;
    *sample = (weft_machine_state){};
    sample->pc =
        weft_arch_read_signal_frame(&context->uc_mcontext, sample->registers, &sample->valid_mask);
    uintptr_t sp = sample->registers[WEFT_DWARF_SP];
    sample->stack_copy.address = sp;
    sample->stack_copy.size = weft_safe_read(stack_buffer, sp, sizeof stack_buffer);
    sample->stack_copy.bytes = (const char *)stack_buffer;
}

static bool has_previous_handler(void)
{
    return previous_action.sa_handler != SIG_DFL && previous_action.sa_handler != SIG_IGN;
}

static void handle_sigurg(int signal_number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    unsigned thread_id = (unsigned)syscall(SYS_gettid);
    if (info->si_code == SI_TKILL && weft_cas(&target_thread_id, &thread_id, 0, ACQUIRE)) {
        store_signal_sample(context);
        sem_post(&sample_ready);
    } else if (has_previous_handler()) {
        previous_action.sa_sigaction(signal_number, info, context);
    }
    errno = saved_errno;
}

/* The program may have replaced the handler since the last sample. */
static void install_sigurg_handler(void)
{
    struct sigaction current_action;
    sigaction(SIGURG, nullptr, &current_action);
    if (current_action.sa_sigaction == handle_sigurg)
        return;
    previous_action = current_action;
    if (!has_previous_handler())
        weft_os_register_internal_signal_handler((weft_os_signal_handler)handle_sigurg);
    sem_init(&sample_ready, 0, 0);
    struct sigaction action = {.sa_sigaction = handle_sigurg,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigaction(SIGURG, &action, nullptr);
}

/* Fills in `signal_sample`. Returns false on a timeout, as when the thread blocks SIGURG. */
static bool sample_with_signal(unsigned thread_id)
{
    install_sigurg_handler();
    weft_store(&target_thread_id, thread_id, RELEASE);
    syscall(SYS_tgkill, getpid(), thread_id, SIGURG);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += SIGNAL_TIMEOUT_SECONDS;
    if (sem_timedwait(&sample_ready, &deadline) == 0)
        return true;
    if (weft_exchange(&target_thread_id, 0, ACQUIRE))
        return false;
    while (sem_wait(&sample_ready) != 0)
        continue;
    return true;
}

/* Parses a hexadecimal field that follows the last space in `text`, and removes it. */
static bool pop_last_field(char *text, uintptr_t *value)
{
    char *separator = strrchr(text, ' ');
    if (!separator)
        return false;
    *value = strtoull(separator, nullptr, 16);
    *separator = '\0';
    return true;
}

/* The file ends with the stack pointer and the pc, or contains only "running". */
static bool sample_blocked_thread(unsigned thread_id, weft_machine_state *sample)
{
    char path[64], text[256];
    snprintf(path, sizeof path, "/proc/self/task/%u/syscall", thread_id);
    uintptr_t pc, sp;
    if (!weft_linux_read_text_file(path, text, sizeof text) || !pop_last_field(text, &pc) ||
        !pop_last_field(text, &sp))
        return false;
    *sample = (weft_machine_state){.pc = pc};
    weft_set_register(sample, WEFT_DWARF_SP, sp);
    return true;
}

/* A call into non-split code has usually switched to a new segment. Its frame pointer is then just
 * below the point where the parent segment was split. */
static void guess_frame_pointer_from_split([[maybe_unused]] const weft_worker *worker,
                                           [[maybe_unused]] weft_machine_state *sample)
{
#ifdef WEFT_GROWABLE
    constexpr uintptr_t FRAME_RECORD_SIZE = 2 * sizeof(uintptr_t);
    weft_segment_cache_head head;
    weft_segment current, parent;
    if (weft_safe_read_object(&head, worker->segment_cache) &&
        weft_safe_read_object(&current, head.current) &&
        weft_safe_read_object(&parent, current.parent))
        weft_set_register(sample, WEFT_DWARF_FP,
                          (uintptr_t)current.parent - parent.split_offset - FRAME_RECORD_SIZE);
#endif
}

/* /proc gives no frame pointer. If the unwind stops early, this tries the address of each word that
 * points slightly higher in the stack, until one leads to the root frame. */
static void unwind_without_frame_pointer(weft_machine_state *sample, weft_backtrace *backtrace)
{
    const weft_backtrace initial = *backtrace;
    if (weft_unwind(sample, backtrace, nullptr))
        return;
    uintptr_t sp = sample->registers[WEFT_DWARF_SP];
    size_t word_count = weft_safe_read(stack_buffer, sp, sizeof stack_buffer) / sizeof(uintptr_t);
    for (size_t i = 0; i < word_count; i++) {
        uintptr_t address = sp + i * sizeof(uintptr_t);
        if (stack_buffer[i] - address - 1 > sizeof stack_buffer)
            continue;
        weft_backtrace candidate = initial;
        weft_set_register(sample, WEFT_DWARF_FP, address);
        if (weft_unwind(sample, &candidate, nullptr)) {
            *backtrace = candidate;
            return;
        }
    }
}

void weft_unwind_thread(const weft_worker *worker, weft_backtrace *backtrace)
{
    weft_assert_locked(&weft_registry_lock);
    unsigned thread_id = weft_load(&worker->system_thread.id, RELAXED);
    weft_machine_state sample;
    if (sample_blocked_thread(thread_id, &sample)) {
        guess_frame_pointer_from_split(worker, &sample);
        unwind_without_frame_pointer(&sample, backtrace);
    } else if (sample_with_signal(thread_id)) {
        weft_unwind(&signal_sample, backtrace, nullptr);
    }
}
