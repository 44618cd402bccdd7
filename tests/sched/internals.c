/* What the public calls cannot control: the timer wheel's clock, the moment at which a worker
 * parks, and the cgroup files. */
#include "harness.h"

#include "fiber/scheduler_interface.h"
#include "os/linux/linux.h"

#include <sys/stat.h>
#include <unistd.h>

constexpr int TIMER_COUNT = 500;
constexpr int64_t TICK_DURATION = 1 << WEFT_WHEEL_TICK_BITS;

static weft_timer_wheel wheel;
static weft_timer timers[TIMER_COUNT];
static int64_t deadlines[TIMER_COUNT];
static int64_t now;
static long fired_count;

static void check_timer_is_due(weft_timer *timer)
{
    CHECK(deadlines[timer - timers] <= now);
    fired_count++;
}

static int64_t get_random_duration(uint32_t *seed, unsigned max_bits)
{
    uint64_t bits = (uint64_t)next_random(seed) << 32;
    bits |= next_random(seed);
    return (int64_t)(bits >> (64 - max_bits + next_random(seed) % max_bits));
}

TEST(wheel_fires_each_timer_within_one_tick_at_every_scale)
{
    uint32_t seed = 5;
    for (long step = 0; step < scale_count(200000); step++) {
        weft_timer *timer = &timers[next_random(&seed) % TIMER_COUNT];
        deadlines[timer - timers] = now - TICK_DURATION + get_random_duration(&seed, 62);
        weft_spin_lock(&wheel.lock);
        weft_timer_wheel_remove(&wheel, timer);
        weft_timer_wheel_insert(&wheel, timer, deadlines[timer - timers], check_timer_is_due);
        weft_spin_unlock(&wheel.lock);
        now += get_random_duration(&seed, step % 100 ? 20 : 48);
        weft_timer_wheel_advance(&wheel, now);

        int64_t next_time = weft_timer_wheel_get_next_time(&wheel);
        unsigned pending_count = 0;
        CHECK(next_time > now);
        for (int i = 0; i < TIMER_COUNT; i++) {
            pending_count += timers[i].link.next != nullptr;
            CHECK(!timers[i].link.next || next_time < deadlines[i] + TICK_DURATION);
        }
        CHECK_EQ(wheel.pending_count, pending_count);
    }
    CHECK(fired_count > scale_count(200000) / 4);
}

static bool has_run;

static void *set_has_run(void *unused)
{
    STORE(has_run, true);
    return unused;
}

/* Holding the idle list's lock stops the other worker between its last steal attempt and its park.
 * It still counts as searching there, so a spawn wakes nothing, and it must find the fiber itself.
 */
static void spawn_while_searcher_parks(void)
{
    weft_idle_list *idle_list = &weft_sched_self()->idle_list;
    for (int round = 0; round < 50; round++) {
        STORE(has_run, false);
        weft_spin_lock(&idle_list->lock);
        usleep(2000);
        bool is_searcher_blocked = LOAD(idle_list->counts) >= WEFT_ONE_SEARCHER;
        if (!is_searcher_blocked)
            weft_spin_unlock(&idle_list->lock);
        CHECK_OK(weft_spawn(nullptr, set_has_run, nullptr));
        if (is_searcher_blocked)
            weft_spin_unlock(&idle_list->lock);
        while (!LOAD(has_run))
            weft_os_yield_thread();
        while (LOAD(idle_list->counts) == 0)
            weft_os_yield_thread();
    }
}

TEST(searcher_finds_work_queued_while_it_parks)
{
    run_body(2, false, spawn_while_searcher_parks);
}

static void *clear_is_active_after_delay(void *worker)
{
    usleep(30000);
    STORE(has_run, true);
    STORE(((weft_worker *)worker)->system_thread.is_active, 0);
    return nullptr;
}

static uintptr_t clearing_thread;

/* Makes the other worker appear to have seen the workers enabled, and to be about to run a fiber.
 */
static void *mark_other_worker_active(void *unused)
{
    weft_sched *sched = weft_sched_self();
    while (LOAD(sched->idle_list.counts) != WEFT_ONE_IDLE_WORKER)
        weft_os_yield_thread();
    STORE(sched->workers[1].system_thread.is_active, 1);
    clearing_thread = start_thread(clear_is_active_after_delay, &sched->workers[1]);
    return unused;
}

TEST(run_does_not_return_while_another_worker_is_active)
{
    weft_attr attr = {.sched = create_scheduler(2), .pinned = true};
    CHECK_OK(weft_spawn_with(nullptr, &attr, mark_other_worker_active, nullptr));
    CHECK_OK(weft_sched_run(attr.sched));
    CHECK(LOAD(has_run));
    join_thread(clearing_thread);
    weft_sched_free(attr.sched);
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static unsigned read_quota(const char *membership)
{
    write_file("membership", membership);
    return weft_linux_read_cpu_quota("membership", ".");
}

TEST(cgroup_v1_and_v2_quotas_limit_the_cpu_count)
{
    static const char *const directories[] = {"pod", "pod/app", "cpu", "cpu/job"};
    static const char *const files[][2] = {
        {"pod/cpu.max", "100000 100000\n"},       {"pod/app/cpu.max", "max 100000\n"},
        {"cpu/cpu.cfs_quota_us", "-1\n"},         {"cpu/cpu.cfs_period_us", "100000\n"},
        {"cpu/job/cpu.cfs_quota_us", "250000\n"}, {"cpu/job/cpu.cfs_period_us", "100000\n"},
    };
    mkdir("cgroups", 0700);
    CHECK_OK(chdir("cgroups"));
    unlink("cpu.max");
    for (size_t i = 0; i < WEFT_ARRAY_LENGTH(directories); i++)
        mkdir(directories[i], 0700);
    for (size_t i = 0; i < WEFT_ARRAY_LENGTH(files); i++)
        write_file(files[i][0], files[i][1]);

    CHECK_EQ(read_quota("0::/pod/app\n"), 1);
    CHECK_EQ(read_quota("3:cpuset:/pod\n2:cpu,cpuacct:/job\n0::/\n"), 3);
    CHECK_EQ(read_quota("2:cpuacct:/job\n1:cpu:/\nnonsense\n"), 0);
    write_file("cpu.max", "50000 100000\n");
    CHECK_EQ(read_quota("0::/outside/the/container\n"), 1);
}
