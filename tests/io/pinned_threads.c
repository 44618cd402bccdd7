/* The threads that a pinned worker's I/O creates are not bound. */
#include "sockets.h"

#include <glob.h>
#include <sched.h>

static cpu_set_t initial_cpus;

static void *sync_file_and_check_threads(void *unused)
{
    weft_io *file;
    CHECK_OK(weft_open(&file, get_temporary_path("file"), O_WRONLY | O_CREAT, 0600));
    CHECK_EQ(weft_write(file, "x", 1), 1);
    CHECK_OK(weft_fsync(file));
    CHECK_OK(weft_close(file));

    glob_t paths;
    CHECK_OK(glob("/proc/self/task/*", 0, nullptr, &paths));
    CHECK(paths.gl_pathc > 1);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        pid_t thread_id = (pid_t)strtol(strrchr(paths.gl_pathv[i], '/') + 1, nullptr, 10);
        cpu_set_t cpus;
        if (sched_getaffinity(thread_id, sizeof cpus, &cpus) != 0)
            continue; /* it has exited */
        if (thread_id == getpid())
            CHECK_EQ(CPU_COUNT(&cpus), 1);
        else
            CHECK(CPU_EQUAL(&cpus, &initial_cpus));
    }
    globfree(&paths);
    return unused;
}

TEST(io_threads_of_a_pinned_worker_are_not_confined)
{
    skip_if_tool_has_threads(); /* which inherit the affinity of whichever thread they start from */
    CHECK_OK(sched_getaffinity(0, sizeof initial_cpus, &initial_cpus));
    if (CPU_COUNT(&initial_cpus) < 2)
        skip("with one CPU, a bound thread and an unbound one have the same affinity");
    CHECK_OK(weft_run(&(weft_config){.workers = 1, .pin_workers = true},
                      sync_file_and_check_threads, nullptr, nullptr));
}
