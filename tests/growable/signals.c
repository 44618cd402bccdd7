/* The signal interposer keeps handlers off segments, and is invisible to the program. */
#include "stack_depth.h"

#include <pthread.h>
#include <semaphore.h>

static int handled_count;
static sem_t handled_semaphore;

static void count_signal(int number)
{
    int saved = errno;
    CHECK_EQ(number, SIGUSR1);
    CHECK_EQ(use_stack(as_pointer(30)), 30);
    ADD(handled_count, 1);
    sem_post(&handled_semaphore);
    errno = saved;
}

static void count_with_info(int number, siginfo_t *info, void *machine_context)
{
    CHECK(info->si_signo == number && machine_context);
    count_signal(number);
}

/* Each signal is sent after the previous one was handled, so it interrupts a running fiber. */
static void *send_signals(void *thread)
{
    for (long i = 0; i < scale_count(1000); i++) {
        CHECK_OK(pthread_kill((pthread_t)thread, SIGUSR1));
        CHECK_OK(sem_wait(&handled_semaphore));
    }
    STORE(handled_count, -1);
    return nullptr;
}

static void *split_until_signals_end(void *unused)
{
    for (long depth = 0; LOAD(handled_count) >= 0; depth++) {
        CHECK_EQ(call_at_depth(depth % 40, use_stack, as_pointer(2)), 2);
        weft_yield();
    }
    return unused;
}

static void run_fibers_under_signals(void)
{
    STORE(handled_count, 0);
    CHECK_OK(sem_init(&handled_semaphore, 0, 0));
    uintptr_t thread = start_thread(send_signals, (void *)pthread_self());
    spawn_and_sum(8, split_until_signals_end);
    join_thread(thread);
}

FIBER_TEST(signal_handlers_run_on_alternate_stack)
{
    CHECK(signal(SIGUSR1, count_signal) != SIG_ERR);
    run_fibers_under_signals();
    CHECK_OK(sigaction(SIGUSR1,
                       &(struct sigaction){.sa_sigaction = count_with_info, .sa_flags = SA_SIGINFO},
                       nullptr));
    run_fibers_under_signals();
    non_split_install_handler(SIGUSR1, count_signal);
    run_fibers_under_signals();
}

FIBER_TEST(sigaltstack_cannot_shrink_or_disable_signal_stack)
{
    static char small_stack[8192];
    signal(SIGUSR1, count_signal);
    CHECK_OK(sigaltstack(&(stack_t){.ss_sp = small_stack, .ss_size = sizeof small_stack}, nullptr));
    run_fibers_under_signals();
    stack_t old;
    CHECK_OK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &old));
    CHECK(old.ss_sp == small_stack && old.ss_size == sizeof small_stack);
    run_fibers_under_signals();
}

TEST(sigaction_returns_original_handler_and_flags)
{
    struct sigaction old;
    CHECK_OK(sem_init(&handled_semaphore, 0, 0));
    CHECK(signal(SIGUSR1, count_signal) == SIG_DFL);
    CHECK_OK(sigaction(SIGUSR1,
                       &(struct sigaction){.sa_sigaction = count_with_info, .sa_flags = SA_SIGINFO},
                       &old));
    CHECK(old.sa_handler == count_signal &&
          (old.sa_flags & (SA_RESTART | SA_ONSTACK | SA_SIGINFO)) == SA_RESTART);
    struct sigaction first = old;
    CHECK_OK(sigaction(SIGUSR1, &first, &old));
    CHECK(old.sa_sigaction == count_with_info && old.sa_flags & SA_SIGINFO);
    CHECK(sysv_signal(SIGUSR1, count_signal) == count_signal);
    raise(SIGUSR1);
    CHECK_OK(sigaction(SIGUSR1, nullptr, &old));
    CHECK_EQ(old.sa_flags & (SA_ONSTACK | SA_SIGINFO), 0);
    CHECK(handled_count == 1 && signal(SIGUSR1, SIG_IGN) == SIG_DFL);
    CHECK(signal(SIGKILL, count_signal) == SIG_ERR && errno == EINVAL);
    CHECK(signal(NSIG, count_signal) == SIG_ERR && signal(-1, count_signal) == SIG_ERR);
}

static sigjmp_buf jump_buffer;

static void jump_from_handler(int number)
{
    siglongjmp(jump_buffer, number);
}

static void *raise_signal(void *unused)
{
    raise(SIGUSR2);
    return unused;
}

static void *catch_jump_from_handler(void *unused)
{
    (void)unused;
    if (!sigsetjmp(jump_buffer, 1))
        call_at_depth(50, raise_signal, nullptr);
    return use_stack(as_pointer(200));
}

FIBER_TEST(siglongjmp_from_handler_restores_stack_limit)
{
    signal(SIGUSR2, jump_from_handler);
    check_at_every_depth(catch_jump_from_handler, 200);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static bool is_restarting(int number)
{
    struct sigaction action;
    CHECK_OK(sigaction(number, nullptr, &action));
    CHECK(action.sa_handler == count_signal && sigismember(&action.sa_mask, number));
    return action.sa_flags & SA_RESTART;
}

TEST(signal_applies_siginterrupt_setting)
{
    CHECK_OK(siginterrupt(SIGUSR1, 1));
    signal(SIGUSR1, count_signal);
    signal(SIGUSR2, count_signal);
    CHECK(!is_restarting(SIGUSR1) && is_restarting(SIGUSR2));
    CHECK_OK(siginterrupt(SIGUSR1, 0));
    CHECK(is_restarting(SIGUSR1));
    signal(SIGUSR1, count_signal);
    CHECK(is_restarting(SIGUSR1));
    CHECK(siginterrupt(NSIG, 1) == -1 && errno == EINVAL);
}
