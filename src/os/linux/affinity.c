/* A thread's affinity, and its binding to one CPU. Each thread accesses only its own. */
#include "os/linux/linux.h"
#include "os/syscall.h"

#include <sched.h>

constexpr unsigned WORD_BIT_COUNT = 8 * sizeof(long);

static WEFT_THREAD_LOCAL const weft_os_cpu_binding *thread_binding;
#define current_binding WEFT_CARRIER_LOCAL(thread_binding)

bool weft_linux_has_cpu(const weft_os_cpu_set *cpus, unsigned cpu)
{
    return cpus->words[cpu / WORD_BIT_COUNT] >> cpu % WORD_BIT_COUNT & 1;
}

unsigned weft_os_get_current_cpu(void)
{
    int saved_errno = errno;
    int cpu = sched_getcpu();
    errno = saved_errno;
    return (unsigned)cpu;
}

unsigned weft_os_count_cpus(const weft_os_cpu_set *cpus)
{
    return (unsigned)CPU_COUNT_S(sizeof *cpus, (const cpu_set_t *)cpus);
}

static int get_affinity(weft_os_cpu_set *out)
{
    *out = (weft_os_cpu_set){};
    return (int)weft_os_convert_result(sched_getaffinity(0, sizeof *out, (cpu_set_t *)out));
}

int weft_os_get_allowed_cpus(weft_os_cpu_set *out)
{
    if (!current_binding)
        return get_affinity(out);
    *out = *current_binding->allowed_cpus;
    return 0;
}

int weft_os_set_affinity(const weft_os_cpu_set *cpus)
{
    return (int)weft_os_convert_result(sched_setaffinity(0, sizeof *cpus, (const cpu_set_t *)cpus));
}

int weft_os_check_affinity_permission(void)
{
    weft_os_cpu_set cpus;
    int error = get_affinity(&cpus);
    return error ? error : weft_os_set_affinity(&cpus);
}

static int confine_to_cpu(unsigned cpu)
{
    weft_os_cpu_set cpus = {};
    cpus.words[cpu / WORD_BIT_COUNT] = 1UL << cpu % WORD_BIT_COUNT;
    return weft_os_set_affinity(&cpus);
}

int weft_os_bind_thread(weft_os_cpu_binding *binding)
{
    int error = get_affinity(&binding->previous_cpus);
    if (error || (error = confine_to_cpu(binding->cpu)))
        return error;
    binding->outer = current_binding;
    current_binding = binding;
    return 0;
}

void weft_os_unbind_thread(const weft_os_cpu_binding *binding)
{
    if (current_binding != binding)
        return;
    current_binding = binding->outer;
    weft_os_set_affinity(&binding->previous_cpus);
}

void weft_linux_suspend_binding(void)
{
    if (current_binding)
        weft_os_set_affinity(current_binding->allowed_cpus);
}

void weft_linux_resume_binding(void)
{
    if (current_binding)
        confine_to_cpu(current_binding->cpu);
}

static void discard_binding(void)
{
    weft_linux_suspend_binding();
    current_binding = nullptr;
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = discard_binding};
    weft_os_register_fork_handler(&handler);
}
