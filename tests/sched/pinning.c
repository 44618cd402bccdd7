/* `pin_workers`: the topology reader, the assignment of CPUs, and the affinity of each thread. */
#include "seccomp.h"

#include "os/linux/linux.h"
#include "sched/multi_thread/pinning.h"

#include <sched.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr unsigned FAKE_CPU_COUNT = 16;

/* Writes a list that starts with `number`, creating the directories of the formatted path. */
[[gnu::format(printf, 2, 3)]] static void write_attribute(unsigned number, const char *format, ...)
{
    char path[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    CHECK(file && fprintf(file, "%u,99\n", number) > 0 && fclose(file) == 0);
}

/* CPUs 2n and 2n + 1 are the SMT siblings of core n. Even cores are on node 0 and odd ones on node
 * 1. Each node has two L3 caches: one among CPUs 0 to 7, and one among the rest. */
static void create_fake_sysfs(const char *root)
{
    for (unsigned cpu = 0; cpu < FAKE_CPU_COUNT; cpu++) {
        unsigned core_id = cpu & ~1U, node = cpu / 2 % 2, l3_id = cpu & 10;
        write_attribute(core_id, "%s/cpu%u/topology/thread_siblings_list", root, cpu);
        write_attribute(0, "%s/cpu%u/node%u/cpulist", root, cpu, node);
        for (unsigned index = 0; index < 4; index++) {
            write_attribute(index ? index : 1, "%s/cpu%u/cache/index%u/level", root, cpu, index);
            write_attribute(index == 3 ? l3_id : core_id, "%s/cpu%u/cache/index%u/shared_cpu_list",
                            root, cpu, index);
        }
    }
}

static weft_pinning *create_fake_pinning(const char *root, unsigned long cpu_mask,
                                         unsigned worker_count)
{
    weft_os_cpu_set cpus = {{cpu_mask}};
    weft_os_cpu_topology topology[FAKE_CPU_COUNT];
    weft_linux_read_cpu_topology(root, &cpus, topology);
    weft_pinning *pinning = weft_create_pinning(topology, weft_os_count_cpus(&cpus), worker_count);
    CHECK(pinning);
    return pinning;
}

/* `expected` has one hexadecimal digit for each worker's CPU. */
static void check_assignment(const char *root, unsigned long cpu_mask, const char *expected)
{
    weft_pinning *pinning = create_fake_pinning(root, cpu_mask, (unsigned)strlen(expected));
    char actual[32] = {};
    for (size_t i = 0; expected[i]; i++)
        actual[i] = "0123456789abcdef"[pinning->bindings[i].cpu];
    if (strcmp(actual, expected) != 0)
        fail(__FILE__, __LINE__, "CPUs are %s, expected %s", actual, expected);
    weft_os_free(pinning);
}

TEST(workers_take_distinct_cores_before_siblings_and_then_wrap)
{
    create_fake_sysfs("sysfs-assignment");
    check_assignment("sysfs-assignment", 0xffff, "048c26ae159d37bf04");
    check_assignment("sysfs-assignment", 0x003e, "1425314");
    check_assignment("sysfs-assignment", 0x0080, "777");
    check_assignment("sysfs-missing", 0x0107, "01280");
}

/* `expected` has one hexadecimal digit for each victim's index. */
static void check_victims(weft_pinning *pinning, unsigned worker_count, unsigned thief_index,
                          const char *expected)
{
    static weft_sched sched;
    static weft_worker thief = {.sched = &sched};
    sched.config.workers = worker_count;
    sched.pinning = pinning;
    thief.index = thief_index;
    CHECK_EQ(weft_get_victim_count(&thief), strlen(expected));
    for (unsigned rank = 0; expected[rank]; rank++)
        CHECK_EQ("0123456789abcdef"[weft_get_victim_index(&thief, rank)], expected[rank]);
}

TEST(victims_are_ordered_by_core_then_cache_then_node)
{
    create_fake_sysfs("sysfs-victims");
    weft_pinning *pinning = create_fake_pinning("sysfs-victims", 0xffff, 16);
    check_victims(pinning, 16, 0, "81923ab4567cdef");
    check_victims(pinning, 16, 13, "54cef67012389ab");
    check_victims(pinning, 16, 17, "23456789abcdef01");
    weft_os_free(pinning);
    check_victims(nullptr, 4, 2, "301");
    check_victims(nullptr, 1, 1, "0");
}

static cpu_set_t get_affinity(void)
{
    cpu_set_t cpus;
    CHECK_OK(sched_getaffinity(0, sizeof cpus, &cpus));
    return cpus;
}

static cpu_set_t initial_cpus;

static void *check_unconfined(void *unused)
{
    cpu_set_t cpus = get_affinity();
    CHECK(CPU_EQUAL(&cpus, &initial_cpus));
    return unused;
}

static void *get_bound_cpu(void *)
{
    cpu_set_t cpus = get_affinity();
    CHECK_EQ(CPU_COUNT(&cpus), 1);
    long cpu = 0;
    while (!CPU_ISSET((size_t)cpu, &cpus))
        cpu++;
    CHECK(CPU_ISSET((size_t)cpu, &initial_cpus));
    return as_pointer(cpu);
}

static void run_pinned(unsigned worker_count, weft_fn fn)
{
    initial_cpus = get_affinity();
    CHECK_OK(weft_run(&(weft_config){.workers = worker_count, .pin_workers = true}, fn, nullptr,
                      nullptr));
    check_unconfined(nullptr);
}

static void skip_on_one_cpu(void)
{
    if (weft_os_get_cpu_count() < 2)
        skip("with one CPU, a bound thread and an unbound one have the same affinity");
}

static void *check_worker_cpus(void *unused)
{
    unsigned cpu_count = (unsigned)CPU_COUNT(&initial_cpus);
    long cpus[5];
    for (unsigned i = 0; i < WEFT_ARRAY_LENGTH(cpus); i++) {
        cpus[i] = join(spawn_on(i, get_bound_cpu, nullptr));
        for (unsigned j = 0; j < i; j++)
            CHECK_EQ(cpus[i] == cpus[j], (i - j) % cpu_count == 0);
    }
    return unused;
}

TEST(each_worker_is_bound_and_run_restores_the_affinity)
{
    run_pinned(5, check_worker_cpus);
}

TEST(poll_binds_its_caller_only_during_the_call)
{
    initial_cpus = get_affinity();
    weft_sched *sched;
    CHECK_OK(weft_sched_new(&sched, &(weft_config){.workers = 1, .pin_workers = true}));
    for (int round = 0; round < 2; round++) {
        weft_fiber *fiber = spawn_in(sched, get_bound_cpu, nullptr);
        CHECK_OK(weft_sched_poll(sched));
        check_unconfined(nullptr);
        join(fiber);
    }
    CHECK_OK(weft_sched_start(sched));
    join(spawn_in(sched, get_bound_cpu, nullptr));
    check_unconfined(nullptr);
    weft_sched_free(sched);
}

static unsigned get_default_worker_count(void)
{
    weft_sched *sched = create_scheduler(0);
    unsigned worker_count = weft_sched_workers(sched);
    weft_sched_free(sched);
    return worker_count;
}

static unsigned initial_worker_count;

static void *check_second_worker(void *unused)
{
    join(spawn_on(1, check_unconfined, nullptr));
    return unused;
}

static void *create_threads_and_schedulers(void *unused)
{
    void *cpu = get_bound_cpu(nullptr);
    CHECK_OK(weft_blocking(check_unconfined, nullptr, nullptr));
    CHECK_EQ(get_default_worker_count(), initial_worker_count);
    CHECK_OK(weft_run(&(weft_config){.workers = 2}, check_second_worker, nullptr, nullptr));
    CHECK_EQ(get_bound_cpu(nullptr), cpu);
    CHECK_OK(weft_run(&(weft_config){.workers = 5, .pin_workers = true}, check_worker_cpus, nullptr,
                      nullptr));
    CHECK_EQ(get_bound_cpu(nullptr), cpu);
    CHECK_EQ(get_default_worker_count(), initial_worker_count);
    return unused;
}

static void *create_from_second_worker(void *unused)
{
    join(spawn_on(1, create_threads_and_schedulers, nullptr));
    return unused;
}

TEST(pools_and_nested_schedulers_are_not_confined)
{
    skip_on_one_cpu();
    initial_worker_count = get_default_worker_count();
    run_pinned(2, create_from_second_worker);
}

static bool has_spare_run;

static void *check_spare_worker(void *)
{
    CHECK(weft_worker_id() > 0);
    check_unconfined(nullptr);
    STORE(has_spare_run, true);
    return nullptr;
}

static void *stall_until_spare_runs(void *unused)
{
    weft_fiber *fiber = spawn(check_spare_worker, nullptr);
    while (!LOAD(has_spare_run))
        usleep(1000);
    join(fiber);
    return unused;
}

TEST(spare_workers_are_not_confined)
{
    skip_on_one_cpu();
    initial_cpus = get_affinity();
    weft_config config = {.workers = 1, .max_workers = 2, .pin_workers = true};
    CHECK_OK(weft_run(&config, stall_until_spare_runs, nullptr, nullptr));
}

static void *fork_and_check_child(void *unused)
{
    pid_t child = fork();
    if (child == 0) {
        check_unconfined(nullptr);
        _exit(0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    get_bound_cpu(nullptr);
    return unused;
}

TEST(forked_child_is_not_confined)
{
    skip_on_one_cpu();
    run_pinned(1, fork_and_check_child);
}

TEST(sched_new_fails_if_binding_is_forbidden)
{
    skip_without_seccomp();
    deny_system_call(SYS_sched_setaffinity, EPERM);
    weft_sched *sched;
    CHECK_EQ(weft_sched_new(&sched, &(weft_config){.pin_workers = true}), -EPERM);
    CHECK_OK(weft_run(nullptr, return_argument, nullptr, nullptr));
}

/* The kernel returns EINVAL for a CPU that is offline or has left the cpuset. */
static void run_after_losing_cpus(void)
{
    initial_cpus = get_affinity();
    weft_sched *sched;
    CHECK_OK(weft_sched_new(&sched, &(weft_config){.workers = 2, .pin_workers = true}));
    deny_system_call(SYS_sched_setaffinity, EINVAL);
    weft_detach(spawn_in(sched, check_second_worker, nullptr));
    CHECK_OK(weft_sched_run(sched));
    weft_sched_free(sched);
}

TEST(worker_whose_cpu_is_unavailable_warns_once_and_runs)
{
    skip_without_seccomp();
    int status;
    const char *warning = strstr(run_child(run_after_losing_cpus, &status), "pin_workers: ");
    CHECK_EQ(status, 0);
    CHECK(warning && !strstr(warning + 1, "pin_workers: "));
}
