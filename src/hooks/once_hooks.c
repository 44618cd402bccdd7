/* pthread_once. The real function blocks while another caller initialises, so no caller uses it.
 * The acquire operations on the control word pair with the release in release_control. */
#include "hooks/lock_wait.h"
#include "os/fork.h"
#include "os/thread_pointer.h"

#include <dlfcn.h>
#include <pthread.h>

HOOK_FILE(once);

/* The word is 0, ONCE_IS_DONE, or `running_state` with an optional ONCE_HAS_WAITERS. */
enum : unsigned {
    ONCE_IS_RUNNING = 1,
    ONCE_IS_DONE = 2,
    ONCE_HAS_WAITERS = 4,
    ONCE_GENERATION = 8
};

/* It changes in the child of a fork, which repeats an initialiser that its parent had begun. */
static unsigned running_state = ONCE_IS_RUNNING;

static void advance_generation(void)
{
    running_state += ONCE_GENERATION;
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = advance_generation};
    weft_detail_register_fork_handler(&handler);
}

/* libstdc++'s std::call_once passes __once_proxy as the initialiser, and the actual function in two
 * thread-locals, which fibers that share a descriptor overwrite. */
#define CALLABLE_SYMBOL "_ZSt15__once_callable"
#define CALL_SYMBOL "_ZSt11__once_call"
WEFT_API __attribute__((weak)) void __once_proxy(void);
WEFT_API __attribute__((weak)) extern thread_local void *once_callable __asm__(CALLABLE_SYMBOL);
WEFT_API __attribute__((weak)) extern thread_local void *once_call __asm__(CALL_SYMBOL);

/* Stores the addresses of those two in `variables`, or returns false. The weak references are null
 * if libstdc++ was loaded after this library was linked. */
static bool find_proxy_variables(void (*initialise)(void), void **variables[2])
{
    if (initialise == __once_proxy) {
        variables[0] = &once_callable;
        variables[1] = &once_call;
        return true;
    }
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return false;
    variables[0] = dlsym(library, CALLABLE_SYMBOL);
    variables[1] = dlsym(library, CALL_SYMBOL);
    dlclose(library);
    return variables[0] && variables[1];
}

static void wait_for_initialiser(unsigned *control, unsigned state, void (*initialise)(void))
{
    void *placeholder = nullptr;
    void **variables[2];
    if (!weft_hook_is_in_fiber() || weft_detail_carrier_offset ||
        !find_proxy_variables(initialise, variables))
        variables[0] = variables[1] = &placeholder;
    void *saved_values[] = {*variables[0], *variables[1]};
    weft_wait_on_word(control, state, WEFT_WAIT_ONCE);
    *variables[0] = saved_values[0];
    *variables[1] = saved_values[1];
}

/* Returns true if the caller must initialise. */
[[nodiscard]] static bool acquire_control(unsigned *control, void (*initialise)(void))
{
    for (unsigned state; !((state = weft_load(control, ACQUIRE)) & ONCE_IS_DONE);) {
        bool is_running = (state & ~ONCE_HAS_WAITERS) == running_state;
        if (!weft_cas(control, &state, is_running ? state | ONCE_HAS_WAITERS : running_state,
                      ACQUIRE))
            continue;
        if (!is_running)
            return true;
        wait_for_initialiser(control, state | ONCE_HAS_WAITERS, initialise);
    }
    return false;
}

typedef struct {
    unsigned *control;
    unsigned final_state;
} initialisation;

static void release_control(const initialisation *attempt)
{
    if (weft_exchange(attempt->control, attempt->final_state, RELEASE) & ONCE_HAS_WAITERS)
        weft_wake_word(attempt->control);
}

/* The initialiser may throw, or its thread may be cancelled. */
WEFT_NOINLINE static void run_once_slow(unsigned *control, void (*initialise)(void))
{
    if (!acquire_control(control, initialise))
        return;
    __attribute__((cleanup(release_control))) initialisation attempt = {control, 0};
    initialise();
    attempt.final_state = ONCE_IS_DONE;
}

WEFT_API int pthread_once(pthread_once_t *control, void (*initialise)(void))
{
    if (WEFT_UNLIKELY(!(weft_load(control, ACQUIRE) & ONCE_IS_DONE)))
        run_once_slow((unsigned *)control, initialise);
    return 0;
}
