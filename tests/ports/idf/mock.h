/* The subset of ESP-IDF that the component needs, on a QEMU board. Every header in include/
 * includes this one. It tests the component's logic, and proves nothing about the real ESP-IDF. */
#ifndef MOCK_H
#define MOCK_H

#include <weft/common.h>

#define CONFIG_WEFT_ARENA_SIZE 32768
#define CONFIG_WEFT_STACK_SIZE 4096
#define CONFIG_WEFT_TASK_PRIORITY 5
#define CONFIG_WEFT_TASK_CORE 0

typedef int BaseType_t;
typedef int esp_err_t;
typedef uint32_t TickType_t;
typedef struct mock_task *TaskHandle_t;
typedef struct mock_timer *esp_timer_handle_t;
typedef enum { eRunning, eReady, eSuspended, eDeleted } eTaskState;
typedef struct {
    volatile bool is_given;
} StaticSemaphore_t, *SemaphoreHandle_t;
typedef struct {
    unsigned depth;
    uintptr_t saved;
} portMUX_TYPE;
typedef struct {
    void (*callback)(void *arg);
    void *arg;
    const char *name;
} esp_timer_create_args_t;

enum { pdFALSE, pdPASS, configTICK_RATE_HZ = 100 };
enum { ESP_OK, ESP_ERR_NO_MEM, ESP_ERR_INVALID_STATE };
#define portMAX_DELAY UINT32_MAX
#define portMUX_INITIALIZER_UNLOCKED {0, 0}
#define portYIELD_FROM_ISR() ((void)0)
#define xSemaphoreCreateBinaryStatic(memory) (memory)
#define ESP_ERROR_CHECK(call) ((call) == ESP_OK ? (void)0 : esp_system_abort(#call))

void portENTER_CRITICAL_SAFE(portMUX_TYPE *mux);
void portEXIT_CRITICAL_SAFE(portMUX_TYPE *mux);
BaseType_t xPortInIsrContext(void);
BaseType_t xSemaphoreTake(SemaphoreHandle_t semaphore, TickType_t ticks);
BaseType_t xSemaphoreGive(SemaphoreHandle_t semaphore);
BaseType_t xSemaphoreGiveFromISR(SemaphoreHandle_t semaphore, BaseType_t *should_yield);
BaseType_t xTaskCreatePinnedToCore(void (*fn)(void *), const char *name, uint32_t stack_bytes,
                                   void *arg, unsigned priority, TaskHandle_t *handle,
                                   BaseType_t core);
TaskHandle_t xTaskGetCurrentTaskHandle(void);
TickType_t xTaskGetTickCount(void);
eTaskState eTaskGetState(TaskHandle_t task);
void taskYIELD(void);
void vTaskDelay(TickType_t ticks);
void vTaskSuspend(TaskHandle_t task);
void vTaskDelete(TaskHandle_t task);
esp_err_t esp_register_freertos_idle_hook_for_cpu(bool (*hook)(void), unsigned core);
esp_err_t esp_timer_create(const esp_timer_create_args_t *args, esp_timer_handle_t *handle);
esp_err_t esp_timer_start_once(esp_timer_handle_t timer, uint64_t timeout_us);
esp_err_t esp_timer_stop(esp_timer_handle_t timer);
int64_t esp_timer_get_time(void);
WEFT_NORETURN void esp_system_abort(const char *text);
int snprintf(char *text, size_t size, const char *format, ...);

/* The state that tests set and inspect. */
typedef struct {
    bool is_in_interrupt;
    bool is_dual_core;     /* a semaphore's waiter resumes while the task that gave it still runs */
    bool is_out_of_memory; /* for timers and hooks */
    size_t allocated_bytes; /* of task stacks */
    unsigned delay_count;   /* calls of vTaskDelay */
    void (*on_abort)(const char *text);
} mock_state;

extern mock_state mock;

/* Advances the clock as a computation would. Fails if the task watchdog expires. */
void mock_consume_time(int64_t duration);

#endif
