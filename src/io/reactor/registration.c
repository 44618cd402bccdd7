#include "io/reactor/registration.h"

#include "io/handle_table.h"

static unsigned get_registered_directions(const weft_io *io, const weft_io_reactor *reactor)
{
    return (io->directions[WEFT_IO_READ].reactor == reactor) << WEFT_IO_READ |
           (io->directions[WEFT_IO_WRITE].reactor == reactor) << WEFT_IO_WRITE;
}

/* An epoll set accepts a descriptor only once, so the directions in one reactor share an entry. */
static int update_entry(const weft_io_reactor *reactor, const weft_io *io, unsigned old_mask,
                        unsigned new_mask)
{
    weft_io_assert_locked(io);
    struct epoll_event event = {.events = EPOLLET, .data.u64 = weft_io_get_token(io)};
    if (io->is_one_shot)
        event.events |= EPOLLONESHOT;
    if (new_mask & 1 << WEFT_IO_READ)
        event.events |= EPOLLIN | EPOLLRDHUP | EPOLLPRI;
    if (new_mask & 1 << WEFT_IO_WRITE)
        event.events |= EPOLLOUT;
    int operation = !old_mask ? EPOLL_CTL_ADD : new_mask ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;
    return (int)weft_os_convert_result(epoll_ctl(reactor->epoll_fd, operation, io->fd, &event));
}

static void add_registration_count(weft_io_reactor *reactor, int delta)
{
    weft_assert_locked(&reactor->lock);
    if (reactor->worker)
        weft_add_single_writer(&reactor->worker->io.registration_count, (unsigned)delta, RELAXED);
}

int weft_reactor_add(weft_io_reactor *reactor, weft_io *io, weft_direction direction)
{
    WEFT_ASSERT(!io->directions[direction].reactor && !io->terminal_error);
    unsigned old_mask = get_registered_directions(io, reactor);
    int error = update_entry(reactor, io, old_mask, old_mask | 1U << direction);
    if (error)
        return error;
    io->directions[direction].reactor = reactor;
    weft_spin_lock(&reactor->lock);
    weft_list_push_back(&reactor->registered_handles[direction], &io->reactor_links[direction]);
    add_registration_count(reactor, 1);
    weft_spin_unlock(&reactor->lock);
    if (reactor->worker)
        weft_schedule_clock_check(reactor->worker);
    return 0;
}

/* A reactor is freed only once its lists are empty, so the unlock is the last access to it. */
static void unlink_from_reactor(weft_io_reactor *reactor, weft_io *io, unsigned direction_mask)
{
    weft_spin_lock(&reactor->lock);
    for (weft_direction direction = WEFT_IO_READ; direction < WEFT_DIRECTION_COUNT; direction++) {
        if (direction_mask & 1U << direction) {
            io->directions[direction].reactor = nullptr;
            weft_list_remove(&reactor->registered_handles[direction],
                             &io->reactor_links[direction]);
            add_registration_count(reactor, -1);
        }
    }
    weft_spin_unlock(&reactor->lock);
}

/* Removal fails if an unowned descriptor has been closed, which is harmless. */
static void remove_from_reactor(weft_io_reactor *reactor, weft_io *io, unsigned direction_mask)
{
    unsigned old_mask = get_registered_directions(io, reactor);
    update_entry(reactor, io, old_mask, old_mask & ~direction_mask);
    unlink_from_reactor(reactor, io, old_mask & direction_mask);
}

void weft_io_deregister(weft_io *io, unsigned direction_mask)
{
    weft_io_assert_locked(io);
    for (weft_direction direction = WEFT_IO_READ; direction < WEFT_DIRECTION_COUNT; direction++) {
        if ((direction_mask & 1U << direction) && io->directions[direction].reactor)
            remove_from_reactor(io->directions[direction].reactor, io, direction_mask);
    }
}

void weft_io_rearm(weft_io *io, weft_direction direction)
{
    unsigned mask = 1U << direction;
    weft_io_deregister(io, WEFT_BOTH_DIRECTIONS & ~mask);
    weft_io_reactor *reactor = io->directions[direction].reactor;
    if (reactor && reactor->worker && reactor != weft_get_worker_reactor())
        remove_from_reactor(reactor, io, mask);
    else if (reactor && update_entry(reactor, io, mask, mask) != 0)
        unlink_from_reactor(reactor, io, mask);
}

void weft_reactor_evict(const weft_io_reactor *reactor, weft_io *io, weft_direction direction)
{
    if (io->directions[direction].reactor == reactor) {
        weft_io_deregister(io, 1U << direction);
        weft_io_post_event(io, direction, SIZE_MAX);
    }
}

/* Locks the handle of `token`, unless that has been closed and its memory may be in reuse. */
static bool lock_if_open(weft_io *io, uint64_t token)
{
    weft_io_relock(io);
    if (WEFT_LIKELY(weft_io_get_token(io) == token))
        return true;
    weft_spin_unlock(&io->source.lock);
    return false;
}

/* Returns null if there is none. A registered handle's generation does not change. */
static weft_io *peek_registered_handle(weft_io_reactor *reactor, weft_direction direction,
                                       uint64_t *token)
{
    weft_spin_lock(&reactor->lock);
    weft_link *link = reactor->registered_handles[direction].first;
    weft_io *io = link ? WEFT_CONTAINER_OF(link - direction, weft_io, reactor_links) : nullptr;
    *token = io ? weft_io_get_token(io) : 0;
    weft_spin_unlock(&reactor->lock);
    return io;
}

void weft_reactor_deregister_all(weft_io_reactor *reactor)
{
    weft_assert_on_reactor_thread(reactor);
    for (weft_direction direction = WEFT_IO_READ; direction < WEFT_DIRECTION_COUNT; direction++) {
        uint64_t token;
        for (weft_io *io; (io = peek_registered_handle(reactor, direction, &token));) {
            if (!lock_if_open(io, token))
                continue;
            weft_reactor_evict(reactor, io, direction);
            weft_io_unlock(io);
        }
    }
}

/* Dispatching an event touches the waiter's stack and its fiber, which have usually left the caches
 * and the TLB. A second prefetch from a page would wait for the first one's page walk, so one
 * line of each is prefetched several events ahead, and the rest later. */

static void prefetch_waiter_pages(const weft_io *io)
{
    __builtin_prefetch((const char *)io + WEFT_CACHE_LINE, 1);
    __builtin_prefetch(weft_load(&io->task_hint, RELAXED), 1);
    __builtin_prefetch(weft_load(&io->frame_hint, RELAXED), 1);
}

/* The stack lines reach from the wait to the start of a buffer in the caller's frame. */
static void prefetch_waiter_lines(const weft_io *io)
{
    uintptr_t task = (uintptr_t)weft_load(&io->task_hint, RELAXED);
    uintptr_t frame = (uintptr_t)weft_load(&io->frame_hint, RELAXED);
    __builtin_prefetch((void *)(task + WEFT_CACHE_LINE), 1);
    __builtin_prefetch((void *)(task + 2 * (size_t)WEFT_CACHE_LINE), 1);
#pragma GCC unroll 14
    for (size_t line = 0; line < 14; line++)
        __builtin_prefetch((void *)(frame + (line - 2) * WEFT_CACHE_LINE), 1);
}

constexpr size_t MIN_WAKE_COUNT = 2;

/* Waking every waiter for each event would be quadratic. So this wakes some, and has the next poll
 * report the descriptor if it is still ready. The number doubles until completed calls have drained
 * the descriptor, so it follows the demand, and calls that fail on a ready descriptor cannot spin.
 * An exceptional event may be reported only once. */
static void post_readiness(weft_io *io, weft_direction direction, bool is_exceptional)
{
    weft_direction_state *state = &io->directions[direction];
    weft_io_post_event(io, direction, MIN_WAKE_COUNT << state->partial_wake_count);
    if (WEFT_LIKELY(!weft_io_get_waiters(io, direction)->first))
        return;
    unsigned mask = get_registered_directions(io, state->reactor);
    if (is_exceptional || !state->reactor || update_entry(state->reactor, io, mask, mask) != 0)
        weft_io_post_event(io, direction, SIZE_MAX);
    else
        state->partial_wake_count++;
}

/* Returns whether it woke a task. */
static bool dispatch_event(uint64_t token, uint32_t events)
{
    weft_io *io = weft_token_to_handle(token);
    if (!lock_if_open(io, token))
        return false;
    bool is_exceptional = events & ~(uint32_t)(EPOLLIN | EPOLLOUT);
    io->has_hung_up |= is_exceptional;
    if (events & ~(uint32_t)EPOLLOUT)
        post_readiness(io, WEFT_IO_READ, is_exceptional);
    if (events & (EPOLLOUT | EPOLLERR | EPOLLHUP))
        post_readiness(io, WEFT_IO_WRITE, is_exceptional);
    bool has_woken = io->claimed_waiters.first;
    weft_io_unlock(io);
    return has_woken;
}

static bool is_handle_event(const struct epoll_event *events, int count, int index)
{
    return index >= 0 && index < count && events[index].data.u64 < WEFT_RING_TOKEN;
}

unsigned weft_dispatch_events(const struct epoll_event *events, int count)
{
    constexpr int PAGE_DISTANCE = 6;
    constexpr int LINE_DISTANCE = 2;
    unsigned wake_count = 0;
    for (int i = -PAGE_DISTANCE; i < count; i++) {
        if (is_handle_event(events, count, i + PAGE_DISTANCE))
            prefetch_waiter_pages(weft_token_to_handle(events[i + PAGE_DISTANCE].data.u64));
        if (is_handle_event(events, count, i + LINE_DISTANCE))
            prefetch_waiter_lines(weft_token_to_handle(events[i + LINE_DISTANCE].data.u64));
        if (is_handle_event(events, count, i))
            wake_count += dispatch_event(events[i].data.u64, events[i].events);
    }
    return wake_count;
}
