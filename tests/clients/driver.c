/* Each test writes one line for each client to the file `results`. */
#include "driver.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdcountof.h>

static client clients[CLIENT_COUNT];
static const scenario *scenario_by_index[CLIENT_COUNT];
static pthread_barrier_t barrier;

void append_result(client *self, const char *format, ...)
{
    size_t length = strlen(self->result), capacity = sizeof self->result - length;
    va_list arguments;
    va_start(arguments, format);
    int appended_length = vsnprintf(self->result + length, capacity, format, arguments);
    va_end(arguments);
    if ((size_t)appended_length >= capacity)
        fail(__FILE__, __LINE__, "result of client %d is too long: %s", self->index, self->result);
}

void wait_for_all_clients(void)
{
    int status = pthread_barrier_wait(&barrier);
    CHECK(status == 0 || status == PTHREAD_BARRIER_SERIAL_THREAD);
}

int get_port(const char *name)
{
    const char *text = getenv(name);
    if (!text)
        fail(__FILE__, __LINE__, "%s is not set", name);
    return (int)strtol(text, nullptr, 10);
}

/* Interleaves the scenarios. STRIDE is coprime to CLIENT_COUNT, so each index is assigned once. */
static void assign_scenarios(void)
{
    constexpr int STRIDE = 617;
    int assigned_count = 0;
    for (size_t i = 0; i < countof(client_workload.scenarios); i++) {
        const scenario *entry = &client_workload.scenarios[i];
        for (int j = 0; j < entry->client_count; j++)
            scenario_by_index[assigned_count++ * STRIDE % CLIENT_COUNT] = entry;
    }
    CHECK_EQ(assigned_count, CLIENT_COUNT);
}

static void *run_client(void *index)
{
    client *self = &clients[(long)index];
    self->index = (int)(long)index;
    wait_for_all_clients();
    scenario_by_index[self->index]->run_client(self);
    return nullptr;
}

static void check_results(void)
{
    constexpr int MAX_REPORT_COUNT = 10;
    int mismatch_count = 0;
    for (int i = 0; i < CLIENT_COUNT; i++) {
        const char *expected = scenario_by_index[i]->expected_result;
        if (fnmatch(expected, clients[i].result, 0) != 0 && ++mismatch_count <= MAX_REPORT_COUNT)
            printf("client %d: \"%s\", expected \"%s\"\n", i, clients[i].result, expected);
    }
    CHECK_EQ(mismatch_count, 0);
}

static void write_results(void)
{
    FILE *file = fopen("results", "w");
    CHECK(file);
    for (int i = 0; i < CLIENT_COUNT; i++)
        fprintf(file, "%d: %s\n", i, clients[i].result);
    CHECK_OK(fclose(file));
}

static void run_threads(void)
{
    static uintptr_t threads[CLIENT_COUNT];
    for (int i = 0; i < CLIENT_COUNT; i++)
        threads[i] = start_thread(run_client, as_pointer(i));
    for (int i = 0; i < CLIENT_COUNT; i++)
        join_thread(threads[i]);
}

static void *run_fiber_checks(void *)
{
    if (client_workload.run_fiber_checks)
        client_workload.run_fiber_checks();
    return nullptr;
}

static void run_fibers(void)
{
    spawn_and_sum(CLIENT_COUNT, run_client);
    run_fiber_checks(nullptr);
    join(spawn(run_fiber_checks, nullptr));
}

/* Runs the clients as fibers of a scheduler with `config`, or as threads if that is null. */
static void run_workload(const weft_config *config)
{
    assign_scenarios();
    CHECK_OK(pthread_barrier_init(&barrier, nullptr, CLIENT_COUNT));
    if (client_workload.set_up)
        client_workload.set_up();
    if (config)
        run_body_with(*config, run_fibers);
    else
        run_threads();
    check_results();
    write_results();
    if (client_workload.tear_down)
        client_workload.tear_down();
}

TEST(threads)
{
    run_workload(nullptr);
}

TEST(fibers)
{
    run_workload(&(weft_config){});
}

TEST(fibers_on_one_worker)
{
    run_workload(&(weft_config){.workers = 1});
}
