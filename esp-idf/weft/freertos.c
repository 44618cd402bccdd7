/* The weft_board_ calls on FreeRTOS, and the host task, which runs the scheduler.
 *
 * Some chips panic when sp leaves the task's stack, and FreeRTOS checks that too. So the arena, and
 * with it every fiber's stack, is part of that stack. The task is pinned, as using the FPU would
 * pin it anyway.
 *
 * `scheduler_lock` protects `is_running` and everything that weft accesses with interrupts masked.
 * The task that sets `is_running` owns the other variables until it clears it, except that the idle
 * hook also writes `last_idle_tick`. `wake_semaphore` stays given if a wake-up arrives just before
 * the host task blocks, so none is lost. */
#include <weft/idf.h>

#include "base/assert.h"
#include "os/os.h"

#include <esp_freertos_hooks.h>
#include <esp_system.h>
#include <esp_timer.h>
#include <freertos/FreeRTOS.h>
#include <freertos/semphr.h>
#include <freertos/task.h>
#include <sdkconfig.h>
#include <stdio.h>

/* For the scheduler's own frames, commit callbacks, and an interrupt. */
enum { TASK_STACK_OVERHEAD = 3072 };

static constexpr int64_t MAX_IDLE_TIMEOUT = 60 * WEFT_SEC;

/* Half of the task watchdog's shortest timeout. */
enum { MAX_TICKS_WITHOUT_IDLE = configTICK_RATE_HZ / 2 };

static portMUX_TYPE scheduler_lock = portMUX_INITIALIZER_UNLOCKED;
static bool is_running;
static TaskHandle_t host_task; /* null between runs */

/* The first run creates these, and later ones reuse them. */
static SemaphoreHandle_t wake_semaphore, exit_semaphore;
static esp_timer_handle_t deadline_timer;
static bool has_idle_hook;

static volatile TickType_t last_idle_tick;

typedef struct {
    weft_config config;
    weft_fn fn;
    void *arg, **result;
    int status;
} run_request;

static bool is_host_task(void)
{
    return xTaskGetCurrentTaskHandle() == host_task;
}

int64_t weft_board_now(void)
{
    return esp_timer_get_time() * WEFT_US;
}

uintptr_t weft_board_mask(void)
{
    portENTER_CRITICAL_SAFE(&scheduler_lock);
    return 0;
}

void weft_board_unmask(uintptr_t)
{
    portEXIT_CRITICAL_SAFE(&scheduler_lock);
}

/* A timer ends the wait, since a semaphore's timeout is a whole number of FreeRTOS ticks. */
void weft_board_idle(int64_t deadline)
{
    weft_board_unmask(0);
    if (!is_host_task())
        weft_board_panic("weft_run", "under ESP-IDF, call weft_idf_run instead", 0, "");
    int64_t now = weft_board_now();
    if (deadline > now) {
        int64_t timeout = WEFT_MIN(deadline - now, MAX_IDLE_TIMEOUT);
        ESP_ERROR_CHECK(esp_timer_start_once(deadline_timer, (timeout - 1) / WEFT_US + 1));
        xSemaphoreTake(wake_semaphore, portMAX_DELAY);
        (void)esp_timer_stop(deadline_timer); /* fails if the timer has fired */
    }
    weft_board_mask();
}

static bool record_idle_tick(void)
{
    last_idle_tick = xTaskGetTickCount();
    return true; /* the core may wait for an interrupt */
}

/* The idle task resets the task watchdog, and runs only while the host task is blocked. */
void weft_rtos_on_tick(void)
{
    TickType_t idle_tick = last_idle_tick; /* read first, so that it is not later than the count */
    if (xTaskGetTickCount() - idle_tick >= MAX_TICKS_WITHOUT_IDLE && is_host_task()) {
        vTaskDelay(1);
        record_idle_tick(); /* so that a busy lower-priority task costs only one tick a period */
    }
}

static bool contains_range(const char *start, const char *end, weft_stack range)
{
    uintptr_t offset = (uintptr_t)range.base - (uintptr_t)start;
    size_t size = (size_t)(end - start);
    return offset <= size && range.size <= size - offset;
}

bool weft_rtos_is_valid_stack(weft_stack stack)
{
    return !is_host_task() || contains_range(weft_global_arena.start, weft_global_arena.end, stack);
}

void weft_board_panic(const char *call, const char *problem, int error, const char *fiber)
{
    static char text[160];
    snprintf(text, sizeof text, "weft: %s: %s (%d), in fiber \"%s\"", call, problem, error, fiber);
    esp_system_abort(text);
}

static void wake_task(void *)
{
    BaseType_t should_yield = pdFALSE;
    if (!xPortInIsrContext())
        xSemaphoreGive(wake_semaphore);
    else if (xSemaphoreGiveFromISR(wake_semaphore, &should_yield) && should_yield)
        portYIELD_FROM_ISR();
}

static void run_host_task(void *arg)
{
    WEFT_ASSERT(is_running && is_host_task());
    run_request *request = arg;
    char arena[request->config.arena_size];
    request->config.arena = arena;
    weft_arena previous_arena = weft_global_arena;
    request->status = weft_run(&request->config, request->fn, request->arg, request->result);
    if (contains_range(arena, arena + sizeof arena, (weft_stack){weft_global_arena.start, 1}))
        weft_global_arena = previous_arena;
    xSemaphoreGive(exit_semaphore);
    vTaskSuspend(nullptr);
}

/* FreeRTOS frees a task's stack at once only if the task is not running. Otherwise it leaves that
 * to the idle task, which may not run before the next allocation. */
static void delete_host_task(void)
{
    WEFT_ASSERT(is_running && host_task && !is_host_task());
    TaskHandle_t task = host_task;
    host_task = nullptr;
    vTaskSuspend(task);
    while (eTaskGetState(task) == eRunning) /* on the other core */
        taskYIELD();
    vTaskDelete(task);
}

/* Returns false if there is no memory for the timer, or no slot for the hook. */
static bool create_resources(void)
{
    static StaticSemaphore_t semaphores[2];
    WEFT_ASSERT(is_running && !host_task);
    if (!wake_semaphore) {
        wake_semaphore = xSemaphoreCreateBinaryStatic(&semaphores[0]);
        exit_semaphore = xSemaphoreCreateBinaryStatic(&semaphores[1]);
    }
    const esp_timer_create_args_t timer_args = {.callback = wake_task, .name = "weft"};
    if (!deadline_timer && esp_timer_create(&timer_args, &deadline_timer) != ESP_OK)
        return false;
    if (!has_idle_hook)
        has_idle_hook = esp_register_freertos_idle_hook_for_cpu(record_idle_tick,
                                                                CONFIG_WEFT_TASK_CORE) == ESP_OK;
    return has_idle_hook;
}

static bool exchange_is_running(bool value)
{
    weft_board_mask();
    bool was_running = is_running;
    is_running = value;
    weft_board_unmask(0);
    return was_running;
}

int weft_idf_run(const weft_config *config, weft_fn fn, void *arg, void **result)
{
    run_request request = {config ? *config : (weft_config){0}, fn, arg, result, -ENOMEM};
    if (request.config.arena || request.config.on_wake || request.config.arena_size > INT32_MAX)
        return -EINVAL;
    if (exchange_is_running(true))
        return -EBUSY;
    request.config.on_wake = wake_task;
    request.config.arena_size =
        request.config.arena_size ? request.config.arena_size : CONFIG_WEFT_ARENA_SIZE;
    request.config.stack_size =
        request.config.stack_size ? request.config.stack_size : CONFIG_WEFT_STACK_SIZE;
    if (create_resources() &&
        xTaskCreatePinnedToCore(
            run_host_task, "weft", request.config.arena_size + TASK_STACK_OVERHEAD, &request,
            CONFIG_WEFT_TASK_PRIORITY, &host_task, CONFIG_WEFT_TASK_CORE) == pdPASS) {
        xSemaphoreTake(exit_semaphore, portMAX_DELAY);
        delete_host_task();
    }
    exchange_is_running(false);
    return request.status;
}
