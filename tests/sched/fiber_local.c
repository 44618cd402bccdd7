/* Fiber-local storage. */
#include "harness.h"

static weft_key keys[20];
static long destructor_call_count;

static void destroy_value(void *value)
{
    weft_yield();
    ADD(destructor_call_count, 1);
    if ((long)value == 1)
        CHECK_OK(weft_local_set(keys[0], as_pointer(2)));
}

static void *use_locals(void *index)
{
    for (long key_index = 0; key_index < 20; key_index++) {
        CHECK(!weft_local_get(keys[key_index]));
        CHECK_OK(weft_local_set(keys[key_index], as_pointer(20 * (long)index + key_index + 1)));
        weft_yield();
    }
    for (long key_index = 0; key_index < 20; key_index++)
        CHECK_EQ(weft_local_get(keys[key_index]), 20 * (long)index + key_index + 1);
    return nullptr;
}

static void *set_and_throw(void *value)
{
    CHECK_OK(weft_local_set(keys[0], value));
    weft_throw(-EIO);
}

PARALLEL_TEST(locals_are_per_fiber_and_destroyed_before_join)
{
    destructor_call_count = 0;
    for (int key_index = 0; key_index < 20; key_index++)
        CHECK_OK(weft_key_new(&keys[key_index], key_index % 2 ? nullptr : destroy_value));
    spawn_and_sum(30, use_locals);
    CHECK_EQ(destructor_call_count, 30 * 10 + 1);
    CHECK_EQ(weft_join(spawn(set_and_throw, as_pointer(9)), nullptr), -EIO);
    CHECK_EQ(destructor_call_count, 30 * 10 + 2);
}

TEST(keys_are_limited_and_require_fiber)
{
    weft_key key = 0;
    CHECK_EQ(weft_local_set(key, nullptr), -EINVAL);
    for (int i = 0; i < WEFT_KEYS_MAX; i++)
        CHECK_OK(weft_key_new(&key, nullptr));
    CHECK_EQ(weft_key_new(&key, nullptr), -EAGAIN);
    CHECK_EQ(weft_local_set(key + 1, nullptr), -EINVAL);
    CHECK_EQ(weft_local_set(key, &key), -EPERM);
    CHECK(!weft_local_get(key));
}
