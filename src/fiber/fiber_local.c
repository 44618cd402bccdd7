/* Only a fiber touches its own values. A key's destructor is stored before weft_key_new returns the
 * key, and whatever passes the key to another thread orders the two. */
#include "fiber/fiber_local.h"

#include <weft/local.h>

constexpr unsigned MAX_DESTRUCTOR_ROUNDS = 4;

/* Key 0 is never allocated, so that a zero-initialised key is rejected. */
static unsigned last_key;
static void (*destructors[WEFT_KEYS_MAX + 1])(void *);

int weft_key_new(weft_key *out, void (*destructor)(void *))
{
    if (!out)
        return -EINVAL;
    unsigned previous_key = weft_load(&last_key, RELAXED);
    do {
        if (previous_key == WEFT_KEYS_MAX)
            return -EAGAIN;
    } while (!weft_cas(&last_key, &previous_key, previous_key + 1, RELAXED));
    destructors[previous_key + 1] = destructor;
    *out = previous_key + 1;
    return 0;
}

void *weft_local_get(weft_key key)
{
    const weft_fiber_cold_data *cold_data =
        (const weft_fiber_cold_data *)weft_arch_get_thread_state()->running->name;
    return cold_data && key < cold_data->local_count ? cold_data->locals[key] : nullptr;
}

/* Returns the fiber's array of values, grown to include `key`, or null. */
static void **reserve_locals(weft_fiber *self, weft_key key)
{
    weft_fiber_cold_data *cold_data = weft_get_cold_data(self);
    if (!cold_data) {
        if (!(cold_data = weft_os_alloc_zeroed(sizeof *cold_data)))
            return nullptr;
        WEFT_HOSTED_ONLY(self->has_options = true;)
        weft_store(&self->execution.name, cold_data->name, RELEASE);
    }
    if (key < cold_data->local_count)
        return cold_data->locals;
    unsigned count = (unsigned)weft_round_up(key + 1, 8);
    void **locals = weft_os_alloc_zeroed(count * sizeof(void *));
    if (!locals)
        return nullptr;
    for (unsigned i = 0; i < cold_data->local_count; i++)
        locals[i] = cold_data->locals[i];
    weft_os_free(cold_data->locals);
    cold_data->locals = locals;
    cold_data->local_count = count;
    return locals;
}

int weft_local_set(weft_key key, void *value)
{
    weft_fiber *self = weft_self();
    if (!key || key > weft_load(&last_key, RELAXED))
        return -EINVAL;
    if (!self)
        return -EPERM;
    void **locals = reserve_locals(self, key);
    if (!locals)
        return -ENOMEM;
    locals[key] = value;
    return 0;
}

void weft_destroy_fiber_locals(weft_fiber *self)
{
    weft_fiber_cold_data *cold_data = weft_get_cold_data(self);
    bool has_run_destructor = true;
    for (unsigned round = 0; has_run_destructor && round < MAX_DESTRUCTOR_ROUNDS; round++) {
        has_run_destructor = false;
        for (unsigned key = 1; key < cold_data->local_count; key++) {
            void *value = cold_data->locals[key];
            if (!value || !destructors[key])
                continue;
            cold_data->locals[key] = nullptr;
            destructors[key](value);
            has_run_destructor = true;
        }
    }
}
