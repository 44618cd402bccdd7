#include "debug/dump.h"

#include "debug/fiber_printer.h"
#include "debug/registry.h"
#include "os/syscall.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/debug.h>

constexpr size_t MAX_LISTED_FIBERS = 5; /* in each group */
constexpr size_t MAX_PRINTED_GROUPS = 100;

typedef struct {
    weft_backtrace_key key; /* first, so that compare_keys also accepts a group */
    size_t fiber_count;
    weft_fiber_snapshot listed_fibers[MAX_LISTED_FIBERS];
} fiber_group;

typedef struct {
    FILE *out;
    weft_sched *deadlocked_sched; /* null to dump every scheduler */
    weft_report_caller caller;
    int error;

    /* Of the scheduler that is being dumped. */
    void *group_tree; /* a tsearch tree, which owns the groups */
    fiber_group **groups;
    size_t group_count, fiber_count;
} dump_state;

static int compare_keys(const void *left_key, const void *right_key)
{
    const weft_backtrace_key *left = left_key, *right = right_key;
    if (left->status != right->status)
        return left->status < right->status ? -1 : 1;
    if (left->wait_reason != right->wait_reason)
        return left->wait_reason < right->wait_reason ? -1 : 1;
    if (left->spawn_site != right->spawn_site)
        return left->spawn_site < right->spawn_site ? -1 : 1;
    if (left->backtrace.depth != right->backtrace.depth)
        return left->backtrace.depth < right->backtrace.depth ? -1 : 1;
    return memcmp(left->backtrace.pcs, right->backtrace.pcs,
                  left->backtrace.depth * sizeof(uintptr_t));
}

/* Smallest first, because a fiber with a rare backtrace is more likely to be the cause of a hang.
 */
static int compare_group_sizes(const void *left_element, const void *right_element)
{
    const fiber_group *left = *(fiber_group *const *)left_element;
    const fiber_group *right = *(fiber_group *const *)right_element;
    if (left->fiber_count != right->fiber_count)
        return left->fiber_count < right->fiber_count ? -1 : 1;
    return left->listed_fibers[0].id < right->listed_fibers[0].id ? -1 : 1;
}

/* Returns null if memory has run out. */
static fiber_group *find_or_create_group(dump_state *dump, const weft_backtrace_key *key)
{
    fiber_group **node = tfind(key, &dump->group_tree, compare_keys);
    if (node)
        return *node;
    fiber_group **groups = reallocarray(dump->groups, dump->group_count + 1, sizeof(fiber_group *));
    if (!groups)
        return nullptr;
    dump->groups = groups;
    fiber_group *group = calloc(1, sizeof *group);
    if (!group)
        return nullptr;
    group->key = *key;
    if (!tsearch(group, &dump->group_tree, compare_keys)) {
        free(group);
        return nullptr;
    }
    groups[dump->group_count++] = group;
    return group;
}

static void add_fiber(weft_fiber *fiber, void *arg)
{
    dump_state *dump = arg;
    weft_fiber_snapshot snapshot;
    weft_backtrace_key key;
    if (!weft_take_snapshot(fiber, &dump->caller, &snapshot, &key))
        return;
    dump->fiber_count++;
    fiber_group *group = find_or_create_group(dump, &key);
    if (!group) {
        dump->error = -ENOMEM;
        return;
    }
    if (group->fiber_count < MAX_LISTED_FIBERS)
        group->listed_fibers[group->fiber_count] = snapshot;
    group->fiber_count++;
}

static void print_group(FILE *out, const fiber_group *group)
{
    fputc('\n', out);
    for (size_t i = 0; i < WEFT_MIN(group->fiber_count, MAX_LISTED_FIBERS); i++)
        weft_print_fiber_status(out, &group->listed_fibers[i], &group->key);
    if (group->fiber_count > MAX_LISTED_FIBERS)
        fprintf(out, "and %zu more like them\n", group->fiber_count - MAX_LISTED_FIBERS);
    weft_print_backtrace(out, &group->key);
}

/* With too many groups, prints only the smallest and the largest. */
static void print_groups(const dump_state *dump)
{
    for (size_t i = 0; i < dump->group_count; i++) {
        if (i < MAX_PRINTED_GROUPS / 2 || i + MAX_PRINTED_GROUPS / 2 >= dump->group_count)
            print_group(dump->out, dump->groups[i]);
        else if (i == MAX_PRINTED_GROUPS / 2)
            fprintf(dump->out, "\n%zu more kinds of stack are left out\n",
                    dump->group_count - MAX_PRINTED_GROUPS);
    }
}

static void dump_scheduler(dump_state *dump, weft_sched *sched)
{
    dump->group_count = dump->fiber_count = 0;
    weft_for_each_fiber(sched, add_fiber, dump);
    if (dump->deadlocked_sched)
        fprintf(dump->out, "weft: deadlock: nothing can wake %s\n",
                dump->fiber_count == 1 ? "this fiber" : "these fibers");
    else
        fprintf(dump->out, "weft: scheduler %p has %zu fibers on %u workers\n", (void *)sched,
                dump->fiber_count, sched->config.workers);
    if (dump->group_count)
        qsort(dump->groups, dump->group_count, sizeof(fiber_group *), compare_group_sizes);
    print_groups(dump);
    tdestroy(dump->group_tree, free);
    dump->group_tree = nullptr;
}

static void *run_dump_thread(void *arg)
{
    dump_state *dump = arg;
    weft_spin_lock(&weft_registry_lock);
    weft_begin_snapshots(dump->out);
    for (weft_sched *sched = weft_debug_schedulers; sched; sched = sched->next) {
        if (!dump->deadlocked_sched || sched == dump->deadlocked_sched)
            dump_scheduler(dump, sched);
    }
    weft_end_snapshots();
    weft_spin_unlock(&weft_registry_lock);
    free(dump->groups);
    if (fflush(dump->out) != 0 && !dump->error)
        dump->error = -errno;
    return nullptr;
}

/* Opens a stream on a duplicate of `fd`, so that fclose leaves `fd` open. */
static int open_stream(int fd, FILE **stream)
{
    int duplicate_fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (duplicate_fd < 0)
        return weft_os_get_last_error();
    if ((*stream = fdopen(duplicate_fd, "w")))
        return 0;
    int error = weft_os_get_last_error();
    weft_sys_close(duplicate_fd);
    return error;
}

/* libdw needs more stack than a fiber may have, so the dump runs on a new thread. */
WEFT_NOINLINE static int write_dump(int fd, weft_sched *deadlocked_sched)
{
    int saved_errno = errno;
    dump_state dump = {.deadlocked_sched = deadlocked_sched,
                       .caller.execution = weft_arch_get_thread_state()->running};
    dump.error = open_stream(fd, &dump.out);
    if (dump.out) {
        /* A switch to itself saves the context, from which the new thread unwinds this stack. */
        weft_arch_switch(&dump.caller.context, &dump.caller.context, 0);
        weft_os_thread thread;
        int error = weft_os_start_thread(&thread, run_dump_thread, &dump);
        if (error)
            dump.error = error;
        else
            weft_os_join_thread(thread);
        fclose(dump.out);
    }
    errno = saved_errno;
    return dump.error;
}

int weft_dump(int fd)
{
    return write_dump(fd, nullptr);
}

void weft_report_deadlock(weft_sched *sched)
{
    write_dump(STDERR_FILENO, sched);
}
