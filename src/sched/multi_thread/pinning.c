#include "sched/multi_thread/pinning.h"

static_assert(WEFT_WORKERS_MAX <= UINT16_MAX, "a victim index must fit");

/* Whether `first` precedes `second` when CPUs are grouped by domain, from the largest. */
static bool precedes_by_domain(const weft_os_cpu_topology *first,
                               const weft_os_cpu_topology *second)
{
    for (unsigned domain = 0; domain < WEFT_DOMAIN_COUNT; domain++) {
        if (first->domain_ids[domain] != second->domain_ids[domain])
            return first->domain_ids[domain] < second->domain_ids[domain];
    }
    return false;
}

static void move_cpu_back(weft_os_cpu_topology *cpus, unsigned from_index, unsigned to_index)
{
    for (unsigned i = from_index; i > to_index; i--) {
        weft_os_cpu_topology displaced = cpus[i - 1];
        cpus[i - 1] = cpus[i];
        cpus[i] = displaced;
    }
}

/* A stable insertion sort. Reading the topology costs more. */
static void sort_by_domain(weft_os_cpu_topology *cpus, unsigned cpu_count)
{
    for (unsigned i = 1; i < cpu_count; i++) {
        unsigned to_index = i;
        while (to_index && precedes_by_domain(&cpus[i], &cpus[to_index - 1]))
            to_index--;
        move_cpu_back(cpus, i, to_index);
    }
}

/* `cpus` is sorted by domain. Each round takes one more CPU from every core that has one left. */
static void move_siblings_last(weft_os_cpu_topology *cpus, unsigned cpu_count)
{
    for (unsigned taken_count = 0; taken_count < cpu_count;) {
        for (unsigned i = ++taken_count; i < cpu_count; i++) {
            if (cpus[i].domain_ids[WEFT_DOMAIN_CORE] !=
                cpus[taken_count - 1].domain_ids[WEFT_DOMAIN_CORE])
                move_cpu_back(cpus, i, taken_count++);
        }
    }
}

/* The number of domains that two CPUs do not share. Domains need not nest: one cache can span
 * several NUMA nodes. */
static unsigned get_distance(const weft_os_cpu_topology *first, const weft_os_cpu_topology *second)
{
    unsigned distance = 0;
    for (unsigned domain = 0; domain < WEFT_DOMAIN_COUNT; domain++)
        distance += first->domain_ids[domain] != second->domain_ids[domain];
    return distance;
}

/* At each distance a thief starts after its own index, so that thieves start at different victims.
 */
static void order_victims(uint16_t *out, const weft_os_cpu_topology *cpus, unsigned cpu_count,
                          unsigned worker_count)
{
    for (unsigned thief = 0; thief < worker_count; thief++) {
        for (unsigned distance = 0; distance <= WEFT_DOMAIN_COUNT; distance++) {
            for (unsigned offset = 1; offset < worker_count; offset++) {
                unsigned victim = (thief + offset) % worker_count;
                if (get_distance(&cpus[thief % cpu_count], &cpus[victim % cpu_count]) == distance)
                    *out++ = (uint16_t)victim;
            }
        }
    }
}

weft_pinning *weft_create_pinning(weft_os_cpu_topology *cpus, unsigned cpu_count,
                                  unsigned worker_count)
{
    WEFT_ASSERT(cpu_count && worker_count);
    size_t worker_size = sizeof(weft_os_cpu_binding) + (worker_count - 1) * sizeof(uint16_t);
    weft_pinning *pinning = weft_os_alloc_zeroed(sizeof *pinning + worker_count * worker_size);
    if (!pinning)
        return nullptr;
    sort_by_domain(cpus, cpu_count);
    move_siblings_last(cpus, cpu_count);
    for (unsigned i = 0; i < worker_count; i++) {
        pinning->bindings[i].cpu = cpus[i % cpu_count].cpu;
        pinning->bindings[i].allowed_cpus = &pinning->allowed_cpus;
    }
    pinning->victim_indexes = (uint16_t *)&pinning->bindings[worker_count];
    order_victims(pinning->victim_indexes, cpus, cpu_count, worker_count);
    return pinning;
}

int weft_init_pinning(weft_sched *sched)
{
    if (!sched->config.pin_workers)
        return 0;
    weft_os_cpu_set allowed_cpus;
    int error = weft_os_check_affinity_permission();
    if (error || (error = weft_os_get_allowed_cpus(&allowed_cpus)))
        return error;
    unsigned cpu_count = weft_os_count_cpus(&allowed_cpus);
    weft_os_cpu_topology *cpus = weft_os_alloc_zeroed(cpu_count * sizeof *cpus);
    if (!cpus)
        return -ENOMEM;
    weft_os_read_cpu_topology(&allowed_cpus, cpus);
    sched->pinning = weft_create_pinning(cpus, cpu_count, sched->config.workers);
    weft_os_free(cpus);
    if (!sched->pinning)
        return -ENOMEM;
    sched->pinning->allowed_cpus = allowed_cpus;
    return 0;
}

void weft_use_scheduler_cpus(const weft_sched *sched)
{
    if (sched->pinning)
        weft_os_set_affinity(&sched->pinning->allowed_cpus);
}

static weft_os_cpu_binding *get_binding(const weft_worker *worker)
{
    const weft_sched *sched = worker->sched;
    return sched->pinning && worker->index < sched->config.workers
               ? &sched->pinning->bindings[worker->index]
               : nullptr;
}

void weft_pin_worker(weft_worker *worker)
{
    weft_os_cpu_binding *binding = get_binding(worker);
    if (!binding)
        weft_use_scheduler_cpus(worker->sched);
    else if (weft_os_bind_thread(binding) != 0)
        weft_warn_once(&worker->sched->pinning->has_warned,
                       "pin_workers: a worker cannot be bound to its CPU, and runs unbound",
                       nullptr);
}

void weft_unpin_worker(weft_worker *worker)
{
    const weft_os_cpu_binding *binding = get_binding(worker);
    if (binding)
        weft_os_unbind_thread(binding);
}
