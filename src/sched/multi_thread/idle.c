#include "sched/multi_thread/idle.h"

void weft_begin_search(weft_idle_list *list, weft_idle_state *state)
{
    if (!state->is_searching)
        weft_fetch_add(&list->counts, WEFT_ONE_SEARCHER, ACQ_REL);
    state->is_searching = true;
}

bool weft_end_search(weft_idle_list *list, weft_idle_state *state)
{
    if (!state->is_searching)
        return false;
    state->is_searching = false;
    unsigned old_counts = weft_fetch_sub(&list->counts, WEFT_ONE_SEARCHER, ACQ_REL);
    WEFT_ASSERT(old_counts >= WEFT_ONE_SEARCHER);
    return true;
}

void weft_add_idle_worker(weft_idle_list *list, weft_idle_state *state)
{
    weft_spin_lock(&list->lock);
    WEFT_ASSERT(state->is_searching && !state->is_listed);
    weft_list_push_front(&list->workers, &state->link);
    state->is_listed = true;
    weft_fetch_sub(&list->counts, WEFT_ONE_SEARCHER - WEFT_ONE_IDLE_WORKER, ACQ_REL);
    weft_spin_unlock(&list->lock);
}

static void unlink_idle_worker(weft_idle_list *list, weft_idle_state *state, bool will_search)
{
    weft_assert_locked(&list->lock);
    WEFT_ASSERT(state->is_listed);
    weft_list_remove(&list->workers, &state->link);
    state->is_listed = false;
    list->removal_count++;
    weft_fetch_add(&list->counts, (will_search ? WEFT_ONE_SEARCHER : 0) - WEFT_ONE_IDLE_WORKER,
                   ACQ_REL);
}

void weft_remove_idle_worker(weft_idle_list *list, weft_idle_state *state)
{
    weft_spin_lock(&list->lock);
    state->is_searching = !state->is_listed;
    if (state->is_listed)
        unlink_idle_worker(list, state, false);
    weft_spin_unlock(&list->lock);
}

void weft_count_wakeup_outside_idle_list(weft_idle_list *list)
{
    weft_spin_lock(&list->lock);
    list->removal_count++;
    weft_spin_unlock(&list->lock);
}

weft_idle_state *weft_take_idle_worker(weft_idle_list *list)
{
    weft_idle_state *state = nullptr;
    weft_spin_lock(&list->lock);
    if (weft_is_searcher_needed(list)) {
        state = WEFT_CONTAINER_OF(list->workers.first, weft_idle_state, link);
        unlink_idle_worker(list, state, true);
    }
    weft_spin_unlock(&list->lock);
    return state;
}
