/* Each worker formats events into its own track's buffer, and appends that to the file when it is
 * full or the worker goes idle. A track's lock is contended only by the thread that calls exit:
 *
 * 1. It ends each track's open slice and flushes the track.
 * 2. It seals the file.
 * 3. It locks each track again. Any append in progress has then finished, and later ones see the
 *    seal.
 * 4. It writes the closing bracket. */
#include "debug/trace.h"

#include "debug/json_buffer.h"
#include "debug/registry.h"
#include "debug/trace_file.h"

#include <stdlib.h>

/* The most that is appended to a buffer while its lock is held once. */
constexpr size_t RESERVED_SIZE = 1024;

typedef struct weft_trace_track {
    unsigned scheduler_id, worker_index; /* constant */

    weft_spinlock lock;  /* guards the rest */
    int64_t slice_start; /* 0 if no slice is open */
    uintptr_t fiber_id;
    char fiber_name[WEFT_NAME_MAX + 1];
    weft_json_buffer buffer;
} weft_trace_track;

static int64_t trace_start_time;

static void flush_track(weft_trace_track *track)
{
    weft_assert_locked(&track->lock);
    weft_trace_file_append(track->buffer.text, weft_json_get_size(&track->buffer));
    weft_json_clear(&track->buffer);
}

[[nodiscard]] static weft_trace_track *lock_and_reserve_track(weft_worker *worker)
{
    weft_trace_track *track = worker->debug.trace_track;
    weft_spin_lock(&track->lock);
    if (weft_json_get_free_space(&track->buffer) < RESERVED_SIZE)
        flush_track(track);
    return track;
}

static void begin_event(weft_trace_track *track, const char *phase, int64_t time)
{
    weft_assert_locked(&track->lock);
    weft_json_buffer *buffer = &track->buffer;
    weft_json_append(buffer, ",\n{\"ph\":\"");
    weft_json_append(buffer, phase);
    weft_json_append_integer(buffer, "\",\"pid\":", track->scheduler_id);
    weft_json_append_integer(buffer, ",\"tid\":", track->worker_index + 1);
    weft_json_append_microseconds(buffer, ",\"ts\":", time - trace_start_time);
}

/* Sets the viewer's `property` to `label` followed by `number`. */
static void append_name_event(weft_trace_track *track, const char *property, const char *label,
                              unsigned number)
{
    weft_json_buffer *buffer = &track->buffer;
    begin_event(track, "M", trace_start_time);
    weft_json_append(buffer, ",\"name\":\"");
    weft_json_append(buffer, property);
    weft_json_append(buffer, "\",\"args\":{\"name\":\"");
    weft_json_append_integer(buffer, label, number);
    weft_json_append(buffer, "\"}}");
}

/* A flow's id must be unique within a trace. It is a hash of the scheduler's and the fiber's ids,
 * plus the fiber's wait ticket. It stays below 2^53, which JSON readers represent exactly. */
static uint64_t get_flow_id(const weft_fiber *woken)
{
    uint64_t scheduler_id = weft_fiber_get_worker(woken)->debug.trace_track->scheduler_id;
    uint64_t hash = (woken->execution.id ^ scheduler_id << 40) * 0x9e3779b97f4a7c15;
    return (hash >> 12) + weft_load(&woken->state_word, RELAXED) / WEFT_TICKET_INCREMENT;
}

static void append_flow_event(weft_trace_track *track, const char *phase, int64_t time,
                              const weft_fiber *woken)
{
    begin_event(track, phase, time);
    weft_json_append_integer(
        &track->buffer,
        ",\"cat\":\"wake\",\"name\":\"wake\",\"bp\":\"e\",\"id\":", get_flow_id(woken));
    weft_json_append(&track->buffer, "}");
}

/* A direct join does not increment the ticket, so this does, to make the next flow's id differ. */
static void end_flow(weft_trace_track *track, weft_fiber *fiber)
{
    append_flow_event(track, "f", track->slice_start, fiber);
    fiber->has_open_trace_flow = false;
    weft_increment_ticket(fiber);
}

static void begin_slice(weft_trace_track *track, weft_fiber *fiber, int64_t now)
{
    track->slice_start = now + 1; /* so that no instant belongs to two slices */
    track->fiber_id = fiber->execution.id;
    strncpy(track->fiber_name, weft_fiber_name(fiber), WEFT_NAME_MAX);
    if (fiber->has_open_trace_flow)
        end_flow(track, fiber);
}

static void end_slice(weft_trace_track *track, int64_t now)
{
    if (!track->slice_start)
        return;
    weft_json_buffer *buffer = &track->buffer;
    begin_event(track, "X", track->slice_start);
    weft_json_append_microseconds(buffer, ",\"dur\":", now - track->slice_start);
    weft_json_append(buffer, ",\"name\":\"");
    if (*track->fiber_name)
        weft_json_append_escaped(buffer, track->fiber_name);
    else
        weft_json_append_integer(buffer, "fiber ", track->fiber_id);
    weft_json_append_integer(buffer, "\",\"args\":{\"id\":", track->fiber_id);
    weft_json_append(buffer, "}}");
    track->slice_start = 0;
}

void weft_trace_record_switch(weft_worker *worker, weft_execution_context *next)
{
    weft_assert_on_worker(worker);
    weft_trace_track *track = lock_and_reserve_track(worker);
    int64_t now = weft_os_get_real_time();
    end_slice(track, now);
    if (next->is_fiber)
        begin_slice(track, weft_execution_to_fiber(next), now);
    weft_spin_unlock(&track->lock);
}

/* A wake-up by a timer or an I/O event starts no flow, since the running fiber did not cause it. */
void weft_trace_record_wake(weft_worker *worker, weft_fiber *woken)
{
    weft_assert_on_worker(worker);
    const weft_worker *woken_worker = weft_fiber_get_worker(woken);
    if (worker->debug.is_processing_events || !woken_worker || !woken_worker->debug.trace_track ||
        &woken->execution == worker->head.thread.running)
        return;
    weft_trace_track *track = lock_and_reserve_track(worker);
    if (track->slice_start) {
        woken->has_open_trace_flow = true;
        append_flow_event(track, "s", weft_os_get_real_time(), woken);
    }
    weft_spin_unlock(&track->lock);
}

void weft_trace_flush(weft_worker *worker)
{
    weft_assert_on_worker(worker);
    weft_trace_track *track = lock_and_reserve_track(worker);
    flush_track(track);
    weft_spin_unlock(&track->lock);
}

/* A worker whose track cannot be allocated is not traced. */
static void create_track(weft_worker *worker, unsigned scheduler_id)
{
    weft_trace_track *track = worker->debug.trace_track = calloc(1, sizeof *track);
    if (!track) {
        worker->instrumentation_flags &= ~WEFT_TRACING;
        return;
    }
    track->scheduler_id = scheduler_id;
    track->worker_index = worker->index;
    weft_spin_lock(&track->lock);
    weft_json_clear(&track->buffer);
    if (worker->index == 0)
        append_name_event(track, "process_name", "scheduler ", scheduler_id);
    append_name_event(track, "thread_name", "worker ", worker->index);
    weft_spin_unlock(&track->lock);
}

void weft_trace_create_tracks(weft_sched *sched)
{
    static unsigned last_scheduler_id;
    weft_assert_locked(&weft_registry_lock);
    last_scheduler_id++;
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++)
        create_track(&sched->workers[i], last_scheduler_id);
}

void weft_trace_create_spare_track(weft_worker *worker)
{
    const weft_trace_track *first_track = worker->sched->workers[0].debug.trace_track;
    create_track(worker, first_track ? first_track->scheduler_id : 0);
}

static void finish_tracks(weft_sched *sched)
{
    weft_assert_locked(&weft_registry_lock);
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++) {
        if (!sched->workers[i].debug.trace_track)
            continue;
        weft_trace_track *track = lock_and_reserve_track(&sched->workers[i]);
        end_slice(track, weft_os_get_real_time());
        flush_track(track);
        weft_spin_unlock(&track->lock);
    }
}

void weft_trace_destroy_tracks(weft_sched *sched)
{
    finish_tracks(sched);
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++) {
        free(sched->workers[i].debug.trace_track);
        sched->workers[i].debug.trace_track = nullptr;
    }
}

static void finish_all_tracks(void)
{
    for (weft_sched *sched = weft_debug_schedulers; sched; sched = sched->next)
        finish_tracks(sched);
}

static void finish_trace(void)
{
    weft_spin_lock(&weft_registry_lock);
    finish_all_tracks();
    weft_trace_file_seal();
    finish_all_tracks();
    weft_trace_file_finish();
    weft_spin_unlock(&weft_registry_lock);
}

int weft_trace_start(const char *path)
{
    int error = weft_trace_file_open(path);
    if (error)
        return error;
    trace_start_time = weft_os_get_real_time();
    atexit(finish_trace);
    return 0;
}
