/* A user's program, in C11 or C++17. It fails to compile if linking weft raises the standard. */
#include <weft/weft.h>

#if defined(__cplusplus) ? __cplusplus != 201703L : __STDC_VERSION__ != 201112L
#error "expected the consumer's own language standard"
#endif

static void *yield_and_return(void *value)
{
    weft_yield();
    return value;
}

static void *spawn_and_join(void *value)
{
    weft_fiber *fiber;
    weft_task task;
    void *result = NULL;
    weft_task_spawn(&task, yield_and_return, value);
    if (weft_spawn(&fiber, yield_and_return, value) == 0)
        weft_join(fiber, &result);
    return weft_task_join(&task) == result ? result : NULL;
}

int main(void)
{
    int value = 0;
    void *result = NULL;
    return weft_run(NULL, spawn_and_join, &value, &result) != 0 || result != &value;
}
