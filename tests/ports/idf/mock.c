/* The board is built again with its weft_board_ calls renamed to mock_, since here the component
 * defines those. There are two tasks: main's, and one that is a context on a stack of its own. The
 * idle task and the timer task run while that one is blocked. */
#include "mock.h"

#include "../scenarios/scenario.h"

#include <stdarg.h>

int64_t mock_now(void);
uintptr_t mock_mask(void);
void mock_unmask(uintptr_t saved);
void mock_idle(int64_t deadline);

#define TICK_NS (WEFT_SEC / configTICK_RATE_HZ)
#define WATCHDOG_TIMEOUT WEFT_SEC

struct mock_task {
    weft_context context;
    weft_stack stack;
    eTaskState state;
};

struct mock_timer {
    esp_timer_create_args_t args;
    int64_t deadline;
};

mock_state mock;

static unsigned critical_depth;
static char task_stack[48 << 10];
static struct mock_task main_task, created_task = {.state = eDeleted};
static TaskHandle_t current_task = &main_task;
static SemaphoreHandle_t main_task_semaphore; /* the one that main's task waits for */
static size_t bytes_for_idle_task_to_free;
static bool (*idle_hook)(void);
static struct mock_timer only_timer = {.deadline = WEFT_NEVER};
static int64_t consumed_time, last_idle_time;

static int64_t get_time(void)
{
    return mock_now() + consumed_time;
}

void mock_consume_time(int64_t duration)
{
    consumed_time += duration;
    REQUIRE(get_time() - last_idle_time < WATCHDOG_TIMEOUT);
}

static void switch_task(TaskHandle_t next)
{
    TaskHandle_t previous = current_task;
    current_task = next;
    weft_context_switch(&previous->context, &next->context);
}

static void run_idle_task(void)
{
    last_idle_time = get_time();
    mock.allocated_bytes -= bytes_for_idle_task_to_free;
    bytes_for_idle_task_to_free = 0;
    REQUIRE(!idle_hook || idle_hook());
}

/* Returns when `semaphore` is given, or at the `ticks`th tick interrupt from now. */
static void block_task(SemaphoreHandle_t semaphore, TickType_t ticks)
{
    REQUIRE(!critical_depth && !mock.is_in_interrupt);
    /* FreeRTOS checks the stack pointer at each task switch. */
    uintptr_t offset = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)current_task->stack.base;
    REQUIRE(current_task == &main_task || offset < current_task->stack.size);
    int64_t deadline = ((int64_t)xTaskGetTickCount() + ticks) * TICK_NS;
    while (!semaphore->is_given && get_time() < deadline) {
        run_idle_task();
        uintptr_t saved = mock_mask();
        if (!semaphore->is_given)
            mock_idle((deadline < only_timer.deadline ? deadline : only_timer.deadline) -
                      consumed_time);
        mock_unmask(saved);
        if (get_time() >= only_timer.deadline) {
            only_timer.deadline = WEFT_NEVER;
            only_timer.args.callback(only_timer.args.arg);
        }
    }
}

void portENTER_CRITICAL_SAFE(portMUX_TYPE *mux)
{
    uintptr_t saved = mock_mask();
    if (!mux->depth++)
        mux->saved = saved;
    critical_depth = mux->depth;
}

void portEXIT_CRITICAL_SAFE(portMUX_TYPE *mux)
{
    REQUIRE(mux->depth > 0);
    if (!(critical_depth = --mux->depth))
        mock_unmask(mux->saved);
}

BaseType_t xPortInIsrContext(void)
{
    return mock.is_in_interrupt;
}

BaseType_t xSemaphoreTake(SemaphoreHandle_t semaphore, TickType_t ticks)
{
    REQUIRE(semaphore);
    if (current_task == &main_task && created_task.state == eReady) {
        main_task_semaphore = semaphore;
        created_task.state = eRunning;
        switch_task(&created_task);
    }
    block_task(semaphore, ticks);
    bool is_given = semaphore->is_given;
    semaphore->is_given = false;
    return is_given;
}

BaseType_t xSemaphoreGive(SemaphoreHandle_t semaphore)
{
    REQUIRE(!critical_depth && !mock.is_in_interrupt);
    semaphore->is_given = true;
    if (mock.is_dual_core && semaphore == main_task_semaphore)
        switch_task(&main_task);
    return pdPASS;
}

BaseType_t xSemaphoreGiveFromISR(SemaphoreHandle_t semaphore, BaseType_t *should_yield)
{
    REQUIRE(!critical_depth && mock.is_in_interrupt);
    return *should_yield = semaphore->is_given = true;
}

BaseType_t xTaskCreatePinnedToCore(void (*fn)(void *), const char *name, uint32_t stack_bytes,
                                   void *arg, unsigned priority, TaskHandle_t *handle,
                                   BaseType_t core)
{
    (void)name, (void)priority, (void)core;
    if (mock.allocated_bytes + stack_bytes > sizeof task_stack)
        return pdFALSE;
    mock.allocated_bytes += stack_bytes;
    created_task.stack = (weft_stack){task_stack + sizeof task_stack - stack_bytes, stack_bytes};
    created_task.state = eReady;
    weft_context_make(&created_task.context, created_task.stack, fn, arg);
    if (handle)
        *handle = &created_task;
    return pdPASS;
}

TaskHandle_t xTaskGetCurrentTaskHandle(void)
{
    return current_task;
}

TickType_t xTaskGetTickCount(void)
{
    return (TickType_t)(get_time() / TICK_NS);
}

eTaskState eTaskGetState(TaskHandle_t task)
{
    return task->state;
}

void taskYIELD(void)
{
    if (current_task == &main_task && created_task.state == eRunning)
        switch_task(&created_task);
}

void vTaskDelay(TickType_t ticks)
{
    mock.delay_count++;
    block_task(&(StaticSemaphore_t){}, ticks);
}

/* A task on the other core keeps running for some time after it is suspended. */
void vTaskSuspend(TaskHandle_t task)
{
    if (!task) {
        current_task->state = eSuspended;
        switch_task(&main_task);
    }
}

/* Only the idle task frees the stack of a task that was running. */
void vTaskDelete(TaskHandle_t task)
{
    REQUIRE(created_task.state != eDeleted);
    if (created_task.state == eRunning)
        bytes_for_idle_task_to_free += created_task.stack.size;
    else
        mock.allocated_bytes -= created_task.stack.size;
    created_task.state = eDeleted;
    if (!task)
        switch_task(&main_task);
}

esp_err_t esp_register_freertos_idle_hook_for_cpu(bool (*hook)(void), unsigned core)
{
    REQUIRE(!idle_hook && core == CONFIG_WEFT_TASK_CORE);
    if (mock.is_out_of_memory)
        return ESP_ERR_NO_MEM;
    idle_hook = hook;
    return ESP_OK;
}

esp_err_t esp_timer_create(const esp_timer_create_args_t *args, esp_timer_handle_t *handle)
{
    REQUIRE(!only_timer.args.callback);
    if (mock.is_out_of_memory)
        return ESP_ERR_NO_MEM;
    only_timer.args = *args;
    *handle = &only_timer;
    return ESP_OK;
}

esp_err_t esp_timer_start_once(esp_timer_handle_t timer, uint64_t timeout_us)
{
    if (timer->deadline != WEFT_NEVER)
        return ESP_ERR_INVALID_STATE;
    timer->deadline = (esp_timer_get_time() + (int64_t)timeout_us) * WEFT_US;
    return ESP_OK;
}

esp_err_t esp_timer_stop(esp_timer_handle_t timer)
{
    bool was_running = timer->deadline != WEFT_NEVER;
    timer->deadline = WEFT_NEVER;
    return was_running ? ESP_OK : ESP_ERR_INVALID_STATE;
}

int64_t esp_timer_get_time(void)
{
    return get_time() / WEFT_US;
}

void esp_system_abort(const char *text)
{
    if (mock.on_abort)
        mock.on_abort(text);
    fail_test(text, 0);
}

/* Formats %s, and omits other conversions, which must take an int. */
int snprintf(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = 0;
    for (; *format; format++) {
        const char *part = (char[]){*format, '\0'};
        if (*format == '%')
            part =
                *++format == 's' ? va_arg(arguments, const char *) : (va_arg(arguments, int), "");
        while (*part && length < size - 1)
            text[length++] = *part++;
    }
    va_end(arguments);
    text[length] = '\0';
    return (int)length;
}
