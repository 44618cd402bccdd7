/* A timer is on the level of the highest digit in which its tick differs from the wheel's. So every
 * timer on one level is due before any on the next, and no level wraps around. */
#include "sched/multi_thread/timer_wheel.h"

constexpr uint64_t SLOT_MASK = WEFT_WHEEL_SLOT_COUNT - 1;

/* Rounds up, so that no timer fires early. */
static uint64_t time_to_tick(int64_t deadline)
{
    return deadline > 0 ? (((uint64_t)deadline - 1) >> WEFT_WHEEL_TICK_BITS) + 1 : 0;
}

/* The result stays the same as the wheel advances, until that slot is reached and emptied. */
static unsigned get_slot_index(const weft_timer_wheel *wheel, const weft_timer *timer)
{
    uint64_t tick = timer->tick;
    unsigned highest_bit = 63 - (unsigned)__builtin_clzll((tick ^ wheel->tick) | 1);
    unsigned level = highest_bit / WEFT_WHEEL_SLOT_BITS;
    return level * WEFT_WHEEL_SLOT_COUNT +
           (unsigned)((tick >> level * WEFT_WHEEL_SLOT_BITS) & SLOT_MASK);
}

static void link_timer(weft_timer_wheel *wheel, weft_timer *timer)
{
    unsigned index = get_slot_index(wheel, timer);
    wheel->occupied_masks[index / WEFT_WHEEL_SLOT_COUNT] |= UINT64_C(1) << (index & SLOT_MASK);
    weft_list_push_back(&wheel->slots[index], &timer->link);
}

static void unlink_timer(weft_timer_wheel *wheel, weft_timer *timer, unsigned index)
{
    weft_list_remove(&wheel->slots[index], &timer->link);
    if (!wheel->slots[index].first)
        wheel->occupied_masks[index / WEFT_WHEEL_SLOT_COUNT] &=
            ~(UINT64_C(1) << (index & SLOT_MASK));
    timer->link.next = nullptr;
}

void weft_timer_wheel_insert(weft_timer_wheel *wheel, weft_timer *timer, int64_t deadline,
                             weft_timer_callback callback)
{
    weft_assert_locked(&wheel->lock);
    timer->tick = WEFT_MAX(time_to_tick(deadline), wheel->tick);
    timer->callback = callback;
    if (deadline < weft_load(&wheel->min_deadline, RELAXED))
        weft_store(&wheel->min_deadline, deadline, RELAXED);
    link_timer(wheel, timer);
    weft_add_single_writer(&wheel->pending_count, 1, RELAXED);
}

void weft_timer_wheel_remove(weft_timer_wheel *wheel, weft_timer *timer)
{
    weft_assert_locked(&wheel->lock);
    if (!timer->link.next)
        return;
    unlink_timer(wheel, timer, get_slot_index(wheel, timer));
    weft_add_single_writer(&wheel->pending_count, -1U, RELAXED);
}

/* The earliest non-empty slot, with the tick at which it begins, or null. */
static weft_list *find_first_slot(weft_timer_wheel *wheel, uint64_t *start_tick)
{
    weft_assert_locked(&wheel->lock);
    for (unsigned level = 0; level < WEFT_WHEEL_LEVEL_COUNT; level++) {
        if (!wheel->occupied_masks[level])
            continue;
        unsigned digit = (unsigned)__builtin_ctzll(wheel->occupied_masks[level]);
        unsigned shift = level * WEFT_WHEEL_SLOT_BITS;
        *start_tick = (((wheel->tick >> shift) & ~SLOT_MASK) | digit) << shift;
        return &wheel->slots[level * WEFT_WHEEL_SLOT_COUNT + digit];
    }
    return nullptr;
}

void weft_timer_wheel_advance(weft_timer_wheel *wheel, int64_t now)
{
    uint64_t now_tick = (uint64_t)now >> WEFT_WHEEL_TICK_BITS;
    uint64_t start_tick = 0;
    weft_spin_lock(&wheel->lock);
    for (weft_list *slot; (slot = find_first_slot(wheel, &start_tick)) && start_tick <= now_tick;) {
        wheel->tick = start_tick;
        while (slot->first) {
            weft_timer *timer = WEFT_CONTAINER_OF(slot->first, weft_timer, link);
            unlink_timer(wheel, timer, (unsigned)(slot - wheel->slots));
            if (timer->tick > start_tick) {
                link_timer(wheel, timer);
            } else {
                weft_add_single_writer(&wheel->pending_count, -1U, RELAXED);
                timer->callback(timer);
            }
        }
    }
    wheel->tick = WEFT_MAX(wheel->tick, now_tick);
    weft_spin_unlock(&wheel->lock);
}

int64_t weft_timer_wheel_get_next_time(weft_timer_wheel *wheel)
{
    uint64_t start_tick = 0;
    weft_spin_lock(&wheel->lock);
    bool has_timer = find_first_slot(wheel, &start_tick);
    int64_t time = !has_timer || start_tick > (uint64_t)WEFT_NEVER >> WEFT_WHEEL_TICK_BITS
                       ? WEFT_NEVER
                       : (int64_t)(start_tick << WEFT_WHEEL_TICK_BITS);
    weft_store(&wheel->min_deadline, time, RELAXED);
    weft_spin_unlock(&wheel->lock);
    return time;
}
